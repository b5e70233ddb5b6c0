// Specialization constants, which only SPIR-V has: id 1 is 32 bits wide and id 2 is 64.

__attribute__((overloadable)) int __spirv_SpecConstant(int id, int fallback);
__attribute__((overloadable)) long __spirv_SpecConstant(int id, long fallback);

KERNEL read_constants(GLOBAL u64 *out) {
  out[0] = (u32)__spirv_SpecConstant(1, 11);
  out[1] = __spirv_SpecConstant(2, 22L);
}
