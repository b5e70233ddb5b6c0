// Links only together with callee.cl.

u32 scale(u32 value);

KERNEL call_scale(GLOBAL u32 *data) { data[GLOBAL_ID(0)] = scale(data[GLOBAL_ID(0)]); }
