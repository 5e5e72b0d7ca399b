/* A library with one function, called NAME, and a constructor and destructor if LIVELY. */
__attribute__((noinline)) void NAME(void)
{
    __asm__ volatile("");
}

#ifdef LIVELY
__attribute__((constructor)) static void plugin_loaded(void)
{
    NAME();
    __asm__ volatile("");
}

__attribute__((destructor)) static void plugin_unloaded(void)
{
    NAME();
    __asm__ volatile("");
}
#endif
