// A device global that both the host and a kernel read and write.

GLOBAL u32 totals[4] = {0};

KERNEL add_to_totals(u32 value) { totals[GLOBAL_ID(0)] += value; }
