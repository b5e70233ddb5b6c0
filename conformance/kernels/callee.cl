// The function that caller.cl lacks.

u32 scale(u32 value) { return value * 7; }
