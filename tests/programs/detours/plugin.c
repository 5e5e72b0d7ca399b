/* A library without sleds. */
static volatile long factor = 2;

__attribute__((noinline)) static long plugin_inner(long x)
{
    return x * factor;
}

long plugin_work(long x)
{
    return plugin_inner(x) + plugin_inner(x) + x;
}

__attribute__((constructor)) static void plugin_start(void)
{
    factor = plugin_inner(1);
}
