// Groups along the second dimension are replicas.
KERNEL $name(KERNEL_PARAMETERS($promise)) {
    local ulong local_memory[$local_slots];
    ENTER_KERNEL;
    global uchar *state = all_state + get_group_id(1) * $state_bytes;
    $scratch;
    const long seed = (long)((ulong)first_seed + get_group_id(1));
    const position group = (position)get_group_id(0);
    long last_step = first_step + steps - 1;
    $work;
}
