// Every input has `zero` added, which the compilers cannot see through.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL(name) kernel void name(global int *words) { const int zero = words[2];
#define CHECK(condition) (atomic_inc(words), (condition) ? 0 : (words[1] = __LINE__))

KERNEL(conversions)
  const float x = zero + 2.5f;
  CHECK(convert_int_sat(x * 1e20f) == INT_MAX && convert_int_sat(x * -1e20f) == INT_MIN);
  CHECK(convert_long_sat(x * NAN) == 0 && convert_ulong_sat(-x) == 0 && convert_uchar_sat_rtp(x * 101.8f) == 255);
  CHECK(convert_char_sat(zero + 300) == 127 && convert_char_sat(zero - 300) == -128 && convert_char_sat(zero - 3) == -3);
  CHECK(convert_uint_sat(zero - 1) == 0 && convert_int_sat(zero + 0x80000000u) == INT_MAX);
  CHECK(convert_ushort_sat(zero + 70000u) == 65535 && convert_ulong_sat(zero - 5) == 0);
  CHECK(convert_float_rtp(zero + 16777217) == 16777218 && convert_float_rtn(zero - 16777217) == -16777218);
  CHECK(convert_half_rtz(x * 819.9f) == 2048 && convert_half_rtp((short)(zero + 2049)) == 2050);
  CHECK(all(convert_int2_rte((float2)(x, x + 1)) == (int2)(2, 4)));
}

KERNEL(vectors)
  const int4 counting = (int4)(10, 11, 12, 13) + zero;
  CHECK(all(shuffle(counting, (uint2)(7, 1) + (uint)zero) == (int2)(13, 11)));
  CHECK(all(shuffle2(counting, -counting, (uint2)(6, 9) + (uint)zero) == (int2)(-12, 11)));
  CHECK(all(select(counting, -counting, counting - 12) == (int4)(-10, -11, 12, 13)) && select(1, 2, counting.x) == 2);
  CHECK(upsample((short)(zero - 2), (ushort)5) == (int)0xfffe0005 && mad24(counting.x, -3, 1) == -29);
  CHECK(counting[zero + 2] == 12 && mad_hi(zero - 1u, 4u, 1u) == 4);
  global half *halves = (global half *)(words + 16 + 16 * get_local_id(0));
  vstorea_half3_rtp((float3)(1, 2, 2049 + zero), 1, halves);
  CHECK(vload_half(6 + zero, halves) == 2050 && all(vload_half3(1 + zero, halves) == (float3)(0, 1, 2)));
  vstore3(counting.xyz, 2, (global int *)halves);
  CHECK(all(vload2(3 + zero, (global int *)halves) == counting.xy));
  CHECK(all(normalize((float2)(INFINITY, zero + 5)) == (float2)(1, 0)) && length((float2)(3, 4 + zero) * 0x1p100f) == 0x5p100f);
}

// llvm-spirv expands these itself, where the one that built dpctl and oneMKL left imports. The test restores the names.
bool is_class(float, int) __asm__("LLVM.is.fpclass.f32");
uint subtract(uint, uint) __asm__("LLVM.usub.sat.i32");
uint funnel(uint, uint, uint) __asm__("LLVM.fshr.i32");
ulong swap_bytes(ulong) __asm__("LLVM.bswap.i64");
void move(void *, const void *, size_t, bool) __asm__("LLVM.memmove.p4.p4.i64");

KERNEL(intrinsics)
  const uint x = zero + 0x12345678;
  int sum;
  CHECK(__builtin_bswap32(x) == 0x78563412 && __builtin_bitreverse16(x) == 0x1e6a && __builtin_rotateright32(x, zero + 8) == 0x78123456);
  CHECK(__builtin_add_overflow((int)x, INT_MAX, &sum) && !__builtin_mul_overflow((int)x, zero - 2, &sum) && sum == -0x2468acf0);
  const int negative_subnormal = 0x10, positive_zero = 0x40;
  CHECK(is_class(as_float(zero + 0x80000001), negative_subnormal | positive_zero));
  CHECK(!is_class(as_float(zero + 1), negative_subnormal | positive_zero) && is_class(zero, positive_zero));
  CHECK(subtract(x, x + 1) == 0 && subtract(x, 8) == 0x12345670 && funnel(x, 0xab, zero + 36) == 0x8000000a);
  CHECK(swap_bytes(x) == 0x7856341200000000);
  char text[] = "abcdef";
  move(text + 1, text + zero, zero + 4, false);
  CHECK(text[zero + 1] == 'a' && text[zero + 4] == 'd');
}

global int table[4] = {1, 2, 3, 4};
global int *global places[2] = {&table[3], &table[1]};

KERNEL(initializers)
  CHECK(*places[zero] == 4 && places[zero + 1] == table + 1);
}

KERNEL(divergent_sub_groups)
  const uint lane = get_sub_group_local_id(), size = get_sub_group_size();
  CHECK(size == (get_sub_group_id() ? 13 : 32) && get_num_sub_groups() == 2 && get_sub_group_lt_mask().x == (1u << lane) - 1);
  CHECK(sub_group_clustered_reduce_max(lane, 4) == min(lane | 3, size - 1));
  if (lane % 3 == zero + 1) {
    const uint count = (size + 1) / 3, rank = lane / 3;
    CHECK(sub_group_elect() == (lane == 1));
    CHECK(sub_group_broadcast_first(lane) == 1);
    CHECK(sub_group_non_uniform_reduce_add(1.5) == 1.5 * count);
    CHECK(sub_group_non_uniform_scan_exclusive_add(2) == 2 * rank);
    const uint4 here = sub_group_ballot(lane > 1);
    CHECK(sub_group_ballot_bit_count(here) == count - 1);
    CHECK(sub_group_ballot_find_lsb(here) == 4);
    CHECK(sub_group_ballot_find_msb(here) == 3 * count - 2);
    CHECK(sub_group_non_uniform_all_equal(lane % 3));
    CHECK(!sub_group_non_uniform_all(lane < 5));
  }
}

KERNEL(atomics)
  global atomic_int *flag = (global atomic_int *)(words + 3), *sum = flag + 1;
  const bool is_first = !atomic_flag_test_and_set((global atomic_flag *)flag);
  atomic_fetch_add_explicit(sum, is_first ? 1000 : 1, memory_order_release, memory_scope_work_group);
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  CHECK(atomic_load(sum) == 1044 + zero);
}
