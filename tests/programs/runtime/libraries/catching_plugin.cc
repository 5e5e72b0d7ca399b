// A C++ plugin for a C host, so its libstdc++ is not in the global scope.
#include <unistd.h>

extern "C" __attribute__((noinline)) void thrower()
{
    throw 1;
}

extern "C" __attribute__((noinline)) void farewell()
{
    asm volatile("");
}

extern "C" long run()
{
    try {
        thrower();
    } catch (int) {
        usleep(300000);
    }
    return 1;
}

__attribute__((destructor)) static void unload()
{
    farewell();
}
