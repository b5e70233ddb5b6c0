// For cases that build a program of their own: one kernel builds quickly.

KERNEL triple(GLOBAL u32 *data) { data[GLOBAL_ID(0)] *= 3; }
