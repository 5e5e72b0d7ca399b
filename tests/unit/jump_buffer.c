#include "runtime/entry/jump_buffer.h"
#include "tests/unit/suite.h"

static struct jump_sample scrambled(uintptr_t stack_pointer, uintptr_t key, unsigned rotation)
{
    uintptr_t word = stack_pointer ^ key;
    for (unsigned i = 0; i < rotation; i++)
        word = word << 1 | word >> 63;
    return (struct jump_sample){stack_pointer, word};
}

START_TEST(every_key_and_rotation_is_learned)
{
    uint64_t random = (uint64_t)_i;
    for (unsigned rotation = 0; rotation < 64; rotation++) {
        uintptr_t key = next_random(&random), stack = next_random(&random) >> 20 << 4;
        uintptr_t deeper = stack - 16 * (1 + next_random(&random) % 100);
        struct jump_code code =
            jump_code_of(scrambled(stack, key, rotation), scrambled(deeper, key, rotation));
        uintptr_t any = next_random(&random);
        ck_assert_uint_eq(jump_decode(code, scrambled(any, key, rotation).word), any);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_key_and_rotation_is_learned, 0, 10);
}
