// After its step, a launch for a call listens a while for the next call, which then costs no
// launch. The door is a word that the host shares: see runtime/listener.c.
volatile global uint *door = (volatile global uint *)(ring + $door);
for (;;) {
    $work;
#ifdef __clang__
    const uint ticket = *door / $states * $states;
    const uint waiting = ticket + $waiting;
    if (ticket == 0 || !__sync_bool_compare_and_swap(door, ticket + $called, waiting))
        break;
    for (int look = 0; look < $looks && *door == waiting; look++) {
    }
    const uint found = __sync_val_compare_and_swap(door, waiting, 0);
    if (found != ticket + $called && found != ticket + $called_last)
        break;
    last_step = ring_step = ++first_step;
#else
    break;
#endif
}
