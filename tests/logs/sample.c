/* The program behind the logs in this folder, which are kept as each format's writer made them. */
#include <luge.h>
#include <pthread.h>

__attribute__((noinline)) void step(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) void *work(void *unused)
{
    luge_begin("request", "GET /");
    for (int i = 0; i < 10; i++)
        step();
    luge_mark("checked", "twice");
    luge_counter("steps", 10);
    luge_end();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    work(NULL);
    return 0;
}
