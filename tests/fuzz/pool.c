/* Every process of a recording can write its whole pool. Whatever it writes there, the recorder
 * neither crashes nor hangs. An input is a list of changes to the ring in the file `sound.ring`. */
#include "fdr/pool/chunks.h"
#include "fdr/pool/log/drain.h"
#include "fdr/pool/members.h"
#include "fdr/protocol/orders.h"
#include "fdr/protocol/pool_options.h"
#include "fdr/protocol/questions.h"
#include "fdr/protocol/slow_calls.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <string.h>

enum { FILE_MAX = 2 << 20, SLOW_CALLS = 2, NEIGHBOURS = 6 };

struct change {
    uint16_t place; /* Among `places`. */
    uint8_t near;   /* Words after that one. */
    uint8_t way;
    uint32_t value;
};

static uint32_t sound[FILE_MAX / 4], places[FILE_MAX / 4];
static size_t word_count, place_count;

/* Most of a pool is zeros that nothing reads, so the changes go near the words that are in use. */
static void load_sound_ring(void)
{
    int fd = open("sound.ring", O_RDONLY);
    ssize_t size = read(fd, sound, sizeof sound);
    REQUIRE(size > 0);
    close(fd);
    word_count = (size_t)size / 4;
    for (size_t i = 0; i < word_count; i++)
        if (sound[i])
            places[place_count++] = (uint32_t)i;
    static const size_t empty_sections[] = {offsetof(struct pool_header, slow_calls),
                                            offsetof(struct pool_header, orders),
                                            offsetof(struct pool_header, questions)};
    for (size_t i = 0; i < sizeof empty_sections / sizeof *empty_sections; i++)
        for (size_t word = 0; word < 4 * NEIGHBOURS; word += NEIGHBOURS)
            places[place_count++] = (uint32_t)(empty_sections[i] / 4 + word);
}

static void apply(uint32_t *words, struct change change)
{
    uint32_t *word =
        &words[(places[change.place % place_count] + change.near % NEIGHBOURS) % word_count];
    switch (change.way % 3) {
    case 0:
        *word = change.value;
        break;
    case 1:
        *word += (uint32_t)(int8_t)change.value;
        break;
    default:
        *word = sound[places[change.value % place_count]];
    }
}

static void read_order(void *context, const struct order *order)
{
    for (size_t i = 0; i < order->globs.count; i++)
        *(size_t *)context += strlen(order->globs.items[i]);
}

static void act_as_recorder(struct pool *pool, int log)
{
    struct log_totals totals;
    struct slow_call slow;
    struct question question;
    size_t length = 0;
    while (question_take(pool, &question))
        question_answer(pool, &question, 0);
    orders_for_each(pool, 0, read_order, &length);
    for (uint32_t place = 0; place < SLOW_CALLS; place++)
        if (slow_call_at(pool, place, &slow))
            pool_save(pool, log,
                      (struct save_request){.since = slow.call.start_ticks,
                                            .until = slow.call.end_ticks,
                                            .slow = &slow},
                      &totals);
    pool_search_for_dead(pool, SPACE_HOME);
    if (pool->shape.flags & POOL_DRAINED) {
        static struct drain drain;
        drain_start(&drain, pool, log);
        drain_round(&drain);
        pool_close(pool);
        drain_finish(&drain, 0, true);
    } else {
        pool_save(pool, log, (struct save_request){0}, &totals);
        pool_close(pool);
        pool_save(pool, log, (struct save_request){.is_still = true}, &totals);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!word_count)
        load_sound_ring();
    int fd = open(file_with((const uint8_t *)sound, word_count * 4), O_RDWR);
    int log = memfd_create("log", 0);
    struct pool pool;
    REQUIRE(!pool_open(&pool, fd) && (pool.image = members_add(&pool, getpid(), SPACE_HOME)));
    if (size % 2)
        pool.shape.flags = POOL_DRAINED;
    for (struct change change; size >= sizeof change; size -= sizeof change) {
        memcpy(&change, bytes + size - sizeof change, sizeof change);
        apply((uint32_t *)pool.bytes, change);
    }
    act_as_recorder(&pool, log);
    pool_unmap(&pool);
    close(log);
    close(fd);
    return 0;
}
