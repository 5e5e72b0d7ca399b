/* Knows nothing of Luge: loads a plugin twice, and calls it from a thread that outlives it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *visit(void *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return dlerror();
    for (int i = 0; i < 10; i++)
        ((void (*)(void))dlsym(library, "alpha_work"))();
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv)
{
    void *error = NULL;
    for (int i = 0; i < 2 && !error; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, visit, argv[1]);
        pthread_join(thread, &error);
    }
    return error != NULL;
}
