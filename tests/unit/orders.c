/* What processes learn through a pool: the orders, and each other's namings. */
#include "fdr/protocol/orders.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/naming.h"
#include "tests/unit/suite.h"

#include <fnmatch.h>

/* Functions are the letters a to d, and bits of a set. `skip` leaves out d. */
enum { FUNCTIONS = 4, ALLOWED = 7, ORDERS = 60 };

static char *globs[] = {"a", "b", "d", "*", "[cd]"};
enum { GLOBS = sizeof globs / sizeof *globs };

static struct pool new_pool(void)
{
    struct pool pool;
    ck_assert_int_ge(pool_create_in_memory(&pool, pool_shape_for(64 << 10, POOL_WRAPS)), 0);
    return pool;
}

struct follower {
    unsigned on;
    uint32_t last, count;
};

static void follow(void *context, const struct order *order)
{
    struct follower *follower = context;
    unsigned set = !order->is_for_all ? 0 : order->on ? ALLOWED : ~0U;
    for (size_t i = 0; i < order->globs.count; i++)
        for (int function = 0; function < FUNCTIONS; function++)
            set |= !fnmatch(order->globs.items[i], (char[]){(char)('a' + function), 0}, 0)
                   << function;
    follower->on = order->on ? follower->on | set : follower->on & ~set;
    follower->last = order->number;
    follower->count++;
}

START_TEST(a_process_that_looks_late_ends_up_like_one_that_followed_each_order)
{
    uint64_t seed = (uint64_t)_i;
    struct pool pool = new_pool();
    struct follower prompt = {.on = _i % 2 ? ALLOWED : 0}, first = prompt, rare = prompt;
    for (int i = 0; i < ORDERS; i++) {
        uint64_t choice = next_random(&seed) % (GLOBS + 1);
        struct order order = {.on = next_random(&seed) % 3, .is_for_all = choice == GLOBS};
        order.globs = (option_globs){globs + choice, !order.is_for_all};
        order.number = orders_give(&pool, &order, 0);
        follow(&prompt, &order);

        struct follower newcomer = first;
        ck_assert(orders_for_each(&pool, ORDER_NONE, follow, &newcomer));
        ck_assert_uint_eq(newcomer.on, prompt.on);
        ck_assert_uint_le(newcomer.count, GLOBS + 2);
        if (next_random(&seed) % 5)
            continue;
        ck_assert(orders_for_each(&pool, rare.last, follow, &rare));
        ck_assert_uint_eq(rare.on, prompt.on);
    }
}

static uint32_t name_scopes(struct pool *pool, const char *letters)
{
    struct naming naming;
    ck_assert(naming_start(pool, &naming, "server"));
    for (uint32_t i = 0; letters[i]; i++) {
        struct fdr_scope_block head = {.id = i + 1};
        ck_assert(naming_add(pool, &naming, FDR_BLOCK_SCOPE, &head, sizeof head,
                             offsetof(struct fdr_scope_block, image), (char[]){letters[i], 0}));
    }
    return naming.image;
}

START_TEST(processes_share_a_naming_only_if_they_name_the_same)
{
    enum { PROCESSES = 30, MOST_SCOPES = 4 };
    uint64_t seed = (uint64_t)_i;
    struct pool pool = new_pool();
    char scopes[PROCESSES][MOST_SCOPES + 1] = {0};
    uint32_t namings[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        for (uint64_t left = next_random(&seed) % (MOST_SCOPES + 1); left; left--)
            scopes[i][left - 1] = (char)('a' + next_random(&seed) % 2);
        namings[i] = name_scopes(&pool, scopes[i]);
        for (int other = 0; other < i; other++)
            ck_assert((namings[i] == namings[other]) == !strcmp(scopes[i], scopes[other]));
    }
    uint64_t used = pool.header->arena.end;
    for (int i = 0; i < PROCESSES; i++)
        ck_assert_uint_eq(name_scopes(&pool, scopes[i]), namings[i]);
    ck_assert_uint_eq(pool.header->arena.end, used);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_process_that_looks_late_ends_up_like_one_that_followed_each_order,
                        0, 40);
    tcase_add_loop_test(tests, processes_share_a_naming_only_if_they_name_the_same, 0, 10);
}
