// Each group runs whole strands, `end` of them in all. A strand is one replica of one routine.
KERNEL $name(KERNEL_PARAMETERS(UNALIASED)) {
    local ulong local_memory[$local_slots];
    ENTER_KERNEL;
    $scratch;
    global int *taken = (global int *)(ring + $header);
    const long last_step = first_step + steps - 1;
    const int strand_count = steps > 0 ? end : 0;
#if GROUP == 1
    // The costliest come first, so cores that each take the next one finish together.
#define NEXT_STRAND(strand) (int)get_num_groups(0) + atomic_inc(taken)
#else
#define NEXT_STRAND(strand) strand + (int)get_num_groups(0)
#endif
    for (int strand = get_group_id(0); strand < strand_count; strand = NEXT_STRAND(strand)) {
        const int first = taken[1 + strand * 3];
        const int end = taken[2 + strand * 3];
        const long replica = taken[3 + strand * 3];
        global uchar *state = all_state + replica * $state_bytes;
        const long seed = (long)((ulong)first_seed + replica);
        $work;
    }
}
