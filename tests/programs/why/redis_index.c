/* A Redis module with a contended lock. INDEX.REBUILD starts a thread that holds the index's lock,
 * and INDEX.FIND needs it. */
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <unistd.h>

/* No package has redismodule.h. A context starts with the function that finds the others. */
struct context {
    int (*get_api)(const char *name, void *function);
};
typedef int command(struct context *, void **argv, int argc);
static int (*reply)(struct context *, const char *text);

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, is_wanted;

__attribute__((noinline)) void rebuild_index(void)
{
    pthread_mutex_lock(&index_lock);
    sem_post(&is_held);
    sem_wait(&is_wanted);
    usleep(500000);
    pthread_mutex_unlock(&index_lock);
}

static void *maintain(void *unused)
{
    rebuild_index();
    return unused;
}

static int index_rebuild(struct context *context, void **argv, int argc)
{
    pthread_t thread;
    pthread_create(&thread, NULL, maintain, NULL);
    pthread_detach(thread);
    sem_wait(&is_held);
    return reply(context, "OK");
}

static int index_find(struct context *context, void **argv, int argc)
{
    sem_post(&is_wanted);
    pthread_mutex_lock(&index_lock);
    pthread_mutex_unlock(&index_lock);
    return reply(context, "OK");
}

int RedisModule_OnLoad(struct context *context, void **argv, int argc)
{
    void (*describe)(struct context *, const char *name, int version, int api_version);
    int (*add)(struct context *, const char *name, command *, const char *flags, int, int, int);
    context->get_api("RedisModule_SetModuleAttribs", (void *)&describe);
    context->get_api("RedisModule_CreateCommand", (void *)&add);
    context->get_api("RedisModule_ReplyWithSimpleString", (void *)&reply);
    sem_init(&is_held, 0, 0);
    sem_init(&is_wanted, 0, 0);
    describe(context, "index", 1, 1);
    return add(context, "index.rebuild", index_rebuild, "", 0, 0, 0) ||
           add(context, "index.find", index_find, "", 0, 0, 0);
}
