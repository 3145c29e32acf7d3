// mark[0] = 1, to show that this machine can compile and run a kernel.
extern "C" __global__ void set_mark(int* mark) {
    if (thread_index() == 0) mark[0] = 1;
}
