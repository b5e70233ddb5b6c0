// Common kinds of kernel, which are right whether or not their lanes run in lockstep. They are only translated.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

kernel void in_place(global float *x, int n) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    if (x[i] > 0)
      x[i] += x[i + n];
}

kernel void tiled_product(global float *a, global float *b, global float *c, int n, local float *left,
                          local float *right) {
  const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y * 16 + x] = row < n ? a[row * n + start + x] : 0;
    right[y * 16 + x] = column < n ? b[(start + y) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += left[y * 16 + k] * right[k * 16 + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void tree_reduction(global int *x, int n, local int *sums) {
  const int id = get_local_id(0);
  sums[id] = get_global_id(0) < n ? x[get_global_id(0)] : 0;
  for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < step)
      sums[id] += sums[id + step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_group_id(0)] = sums[0];
}

kernel void early_return(global int *x, int n) {
  local int tile[256];
  if (get_global_id(0) >= n)
    return;
  tile[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[get_local_id(0) ^ 1];
}

kernel void row_sums(global float *x, global float *sums, int rows, int n) {
  for (int row = get_sub_group_id(); row < rows; row += get_num_sub_groups()) {
    float sum = 0;
    for (int i = get_sub_group_local_id(); i < n; i += 32) sum += x[row * n + i];
    sums[row] = sub_group_reduce_add(sum);
  }
}

kernel void histogram(global uchar *x, global int *all, int n) {
  local int counts[256];
  counts[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&counts[x[i]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&all[get_local_id(0)], counts[get_local_id(0)]);
}

kernel void scaled_rows(global float *x, int n, local float *sums) {
  const int lane = get_sub_group_local_id();
  for (int i = lane; i < n; i += 32) x[i] *= 2;
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (int i = 0; i < n; ++i) sums[get_local_id(0) * n + i] += 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < n; ++i) sums[get_local_id(0) * 8 + i] += 1;
}

// Each lane comes to the word that its neighbour has just written. The assembler would do all of the loads first.
kernel void needs_it_for_sliding_sums(int n, local int *sums) {
  for (int i = 0; i < n; ++i) sums[get_local_id(0) + i] += i;
}

kernel void needs_it_for_a_sliding_pointer(int n, local int *sums) {
  for (local int *sum = sums + get_local_id(0); n > 0; --n) *sum++ += n;
}

kernel void needs_it(global int *x, local int *tile) {
  tile[get_local_id(0)] = x[get_global_id(0)];
  x[get_global_id(0)] = tile[get_local_id(0) + 1];
}
