// The SIMT kernels of speed.asc in OpenCL, which has no warps.
kernel void add(global float* x, global float* y, global float* z, uint n)
{
    const uint i = get_global_id(0);
    if (i < n) z[i] = x[i] + y[i];
}

kernel void gather(global float* table, global uint* keys, global float* z, uint n)
{
    const uint i = get_global_id(0);
    if (i < n) z[i] = table[keys[i]];
}

kernel void tree(global float* x, global float* sums, uint n)
{
    local float part[1024];
    const uint t = get_local_id(0);
    part[t] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        if (t < reach) part[t] += part[t + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) sums[get_group_id(0)] = part[0];
}

kernel void histogram(global uint* keys, global uint* bins, uint n)
{
    local uint mine[256];
    const uint t = get_local_id(0);
    if (t < 256) mine[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&mine[keys[get_global_id(0)] % 256], 1u);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < 256) atomic_add(&bins[t], mine[t]);
}

float over_block(float value, bool is_sum, local float* part)
{
    const uint t = get_local_id(0);
    part[t] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        if (t < reach) part[t] = is_sum ? part[t] + part[t + reach] : fmax(part[t], part[t + reach]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return part[0];
}

kernel void softmax(global float* x, global float* y, uint n)
{
    local float largest[256], sums[256];
    const uint first = get_group_id(0) * 4096 + get_local_id(0), end = (get_group_id(0) + 1) * 4096;
    float most = -INFINITY, sum = 0;
    for (uint i = first; i < end; i += get_local_size(0)) most = fmax(most, x[i]);
    most = over_block(most, false, largest);
    for (uint i = first; i < end; i += get_local_size(0)) sum += y[i] = exp(x[i] - most);
    sum = over_block(sum, true, sums);
    for (uint i = first; i < end; i += get_local_size(0)) y[i] /= sum;
}

kernel void spmv(global uint* starts, global uint* columns, global float* values, global float* x, global float* y, uint n)
{
    const uint row = get_global_id(0);
    float sum = 0;
    for (uint j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
    y[row] = sum;
}
