// Arguments that are passed on by value, with an array that only the launch can index.
typedef struct {
  long first;
  int table[101];
} Large;

__attribute__((noinline)) int look_up(Large copy, int at) { return copy.table[at]; }
__attribute__((noinline)) int pass_on(Large copy, int at) { return look_up(copy, at) + copy.table[at + 1]; }
__attribute__((noinline)) int change(Large copy, int at) { return copy.table[at] = 1, copy.table[at / 2]; }

kernel void only_read(global int *out, Large large) { *out = pass_on(large, get_global_id(0)); }
kernel void changed(global int *out, Large large) { *out = change(large, get_global_id(0)) + large.table[*out]; }

// The copy's address is merged with another.
typedef struct {
  int small[6];
} Part;
typedef struct {
  Part part;
  Large rest;
} Whole;

__attribute__((noinline)) int choose(Part copy, const int *other, int at) { return (at & 1 ? copy.small : other)[at]; }

kernel void merged(global int *out, Whole whole) { *out = choose(whole.part, out, get_global_id(0)); }
