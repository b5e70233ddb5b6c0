kernel void add(global int *sums, int step, global const int *one, local int *staged) {
  staged[get_local_id(0)] = step * *one;
  barrier(CLK_LOCAL_MEM_FENCE);
  sums[get_global_id(0)] += staged[1 - get_local_id(0)];
}
