// The kernels that most cases use. Integers only, so that every result is exact.

KERNEL empty(void) {}

KERNEL store(GLOBAL u32 *out, u32 value) { out[GLOBAL_ID(0)] = value; }

KERNEL iota(GLOBAL u32 *out, u32 first) { out[GLOBAL_ID(0)] = first + (u32)GLOBAL_ID(0); }

KERNEL add(GLOBAL u32 *out, GLOBAL const u32 *left, GLOBAL const u32 *right) {
  out[GLOBAL_ID(0)] = left[GLOBAL_ID(0)] + right[GLOBAL_ID(0)];
}

KERNEL is_null(GLOBAL u32 *out, GLOBAL const u32 *pointer) { *out = pointer ? 2 : 1; }

KERNEL follow(GLOBAL const u64 *address, u32 value) { *(GLOBAL u32 *)*address = value; }

// Launched with an address that is not mapped. The name is what an error report must contain.
KERNEL wild_store(u64 address) { *(GLOBAL u32 *)address = 1; }

// Each work-item adds its own index plus one, so a repeated or missed item shows.
#define MARK(x, y, z)                                \
  u64 index = ((z) * height + (y)) * width + (x); \
  out[index] += (u32)index + 1

KERNEL mark(GLOBAL u32 *out, u32 width, u32 height) { MARK(GLOBAL_ID(0), GLOBAL_ID(1), GLOBAL_ID(2)); }

#ifdef AS_C
// CUDA and HIP have no global offset, so DPC++ emits a twin that takes it as a last parameter.
typedef struct { u32 x, y, z; } offset_t;
KERNEL mark_with_offset(GLOBAL u32 *out, u32 width, u32 height, offset_t offset) {
  MARK(GLOBAL_ID(0) + offset.x, GLOBAL_ID(1) + offset.y, GLOBAL_ID(2) + offset.z);
}
#endif

// For ranges too large to store: only the last item of each run of 2^shift writes.
KERNEL sample(GLOBAL u32 *out, u32 shift) {
  u64 next = GLOBAL_ID(0) + 1;
  if ((next >> shift) << shift == next) out[(next >> shift) - 1] += 1;
}

#define SHAPE                                                \
  if ((GLOBAL_ID(0) | GLOBAL_ID(1) | GLOBAL_ID(2)) == 0) { \
    out[0] = LOCAL_SIZE(0);                                  \
    out[1] = LOCAL_SIZE(1);                                  \
    out[2] = LOCAL_SIZE(2);                                  \
    out[3] = GROUP_COUNT(0);                                 \
    out[4] = GROUP_COUNT(1);                                 \
    out[5] = GROUP_COUNT(2);                                 \
  }

KERNEL shape(GLOBAL u32 *out) { SHAPE }

REQUIRED_GROUP(4, 2, 1) KERNEL fixed_shape(GLOBAL u32 *out) { SHAPE }

// Holds its queue until the host sets words[0], or for `limit` turns. Sets words[2] when it starts,
// and leaves 1 (released) or 2 (gave up) in words[1].
KERNEL spin(volatile GLOBAL u32 *words, u64 limit) {
  words[2] = 1;
  u64 turn = 0;
  while (words[0] == 0 && turn < limit) ++turn;
  words[1] = turn < limit ? 1 : 2;
}

// The fold kernels differ in the number, size and order of their arguments.
KERNEL fold(GLOBAL u32 *state, u32 value) { state[GLOBAL_ID(0)] = MIX(state[GLOBAL_ID(0)], value); }

KERNEL fold_wide(u8 small, u64 wide, GLOBAL u32 *state) {
  state[GLOBAL_ID(0)] = MIX(MIX(state[GLOBAL_ID(0)], (u32)(wide >> 32)), (u32)wide + small);
}

KERNEL fold_from(GLOBAL u32 *state, GLOBAL const u32 *values) {
  state[GLOBAL_ID(0)] = MIX(state[GLOBAL_ID(0)], values[GLOBAL_ID(0)]);
}

// Each item folds in the state of its mirror image in the work-group.
KERNEL fold_local(GLOBAL u32 *state, LOCAL_ARGUMENT(u32, scratch), u32 value) {
  LOCAL u32 *shared = LOCAL_POINTER(u32, scratch);
  shared[LOCAL_ID(0)] = state[GLOBAL_ID(0)];
  BARRIER();
  state[GLOBAL_ID(0)] = MIX(shared[LOCAL_SIZE(0) - 1 - LOCAL_ID(0)], value);
}

#define FOLD_WORDS(count)                                                \
  typedef struct { u32 words[count]; } words_##count##_t;                \
  KERNEL fold_##count##_words(GLOBAL u32 *state, words_##count##_t block) { \
    u32 hash = state[GLOBAL_ID(0)];                                      \
    _Pragma("nounroll") for (u32 i = 0; i < count; ++i) hash = MIX(hash, block.words[i]); \
    state[GLOBAL_ID(0)] = hash;                                          \
  }
FOLD_WORDS(5)
FOLD_WORDS(250)
FOLD_WORDS(1005)

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FIFTY(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4)
#define TWO_HUNDRED(X) FIFTY(X, a) FIFTY(X, b) FIFTY(X, c) FIFTY(X, d)
#define DECLARE(name) , u32 name
#define FOLD_IN(name) hash = MIX(hash, name);
KERNEL fold_200_arguments(GLOBAL u32 *state TWO_HUNDRED(DECLARE)) {
  u32 hash = *state;
  TWO_HUNDRED(FOLD_IN)
  *state = hash;
}

// Each size follows a smaller one, so the arguments need padding between them.
KERNEL scalars(u8 a, GLOBAL u64 *out, u8 b, u16 c, u8 d, u32 e, u8 f, u64 g) {
  out[0] = a;
  out[1] = b;
  out[2] = c;
  out[3] = d;
  out[4] = e;
  out[5] = f;
  out[6] = g;
}

// Three local arrays that must not overlap: bytes, then 64-bit words, and one of the kernel's own. At most 64 items.
KERNEL three_locals(LOCAL_ARGUMENT(u8, first), GLOBAL u32 *out, LOCAL_ARGUMENT(u64, second)) {
  GROUP_ARRAY(own, 64);
  LOCAL u8 *bytes = LOCAL_POINTER(u8, first);
  LOCAL u64 *longs = LOCAL_POINTER(u64, second);
  u32 item = LOCAL_ID(0), mirror = LOCAL_SIZE(0) - 1 - item;
  bytes[item] = (u8)item;
  longs[item] = (u64)item << 40;
  own[item] = item << 16;
  BARRIER();
  out[GLOBAL_ID(0)] = bytes[mirror] + (u32)(longs[mirror] >> 32) + own[mirror];
}

// Writes every word of a local array, and sums them from the other end.
KERNEL sweep_local(GLOBAL u32 *out, LOCAL_ARGUMENT(u32, scratch), u32 count) {
  LOCAL u32 *shared = LOCAL_POINTER(u32, scratch);
  for (u32 i = LOCAL_ID(0); i < count; i += LOCAL_SIZE(0)) shared[i] = i;
  BARRIER();
  u32 sum = 0;
  for (u32 i = LOCAL_ID(0); i < count; i += LOCAL_SIZE(0)) sum += shared[count - 1 - i];
  out[GLOBAL_ID(0)] = sum;
}
