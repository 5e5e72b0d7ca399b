/* What reads values takes them from logs and from users, and so must bear any bytes. */
#include "tests/unit/suite.h"
#include "tools/values/decode.h"
#include "tools/values/draft.h"
#include "tools/values/expression.h"

enum { ROUNDS = 200 };

/* A recipe with a field of each type, in their order. */
static struct text make_recipe(void)
{
    struct draft draft = {0};
    struct text recipe = {0};
    for (int type = 0; type < FDR_VALUE_TYPES; type++)
        draft_add(&draft, (struct draft_field){.name = (char[]){(char)('a' + type), 0},
                                               .type = type,
                                               .capture.value.bits = 32});
    draft_finish(&draft, &recipe);
    return recipe;
}

static struct text make_payload(uint64_t key, uint32_t number)
{
    struct text payload = {0};
    text_add(&payload, &(struct fdr_values_head){key, 0}, sizeof(struct fdr_values_head));
    for (int type = 0; type < FDR_VALUE_TYPES; type++) {
        text_add(&payload, &(char){FDR_VALUE_WHOLE}, 1);
        if (type >= FDR_VALUE_TEXT)
            text_put(&payload, "\4text");
        if (type != FDR_VALUE_TEXT)
            text_add(&payload, &(uint64_t){number}, sizeof(uint64_t));
    }
    return payload;
}

static bool lies_in(struct bytes part, struct bytes whole)
{
    return part.start >= whole.start && part.start + part.size <= whole.start + whole.size;
}

START_TEST(damage_never_leads_outside)
{
    uint64_t seed = (uint64_t)_i;
    struct text made = make_recipe();
    const struct recipe *recipe = (const void *)made.start;
    uint32_t number = (uint32_t)next_random(&seed);
    struct text bytes = make_payload(recipe->key, number);
    struct bytes block = {recipe_layout(recipe), recipe->layout_size};
    struct bytes payload = {bytes.start, bytes.size};
    struct layouts layouts = {0};
    struct value values[FDR_FIELDS_MAX];
    ck_assert(layouts_add(&layouts, block));
    ck_assert_uint_eq(values_decode(&layouts, payload, values, FDR_FIELDS_MAX), FDR_VALUE_TYPES);
    ck_assert_int_eq(values[FDR_VALUE_SIGNED].signed_number, (int32_t)number);
    ck_assert_uint_eq(values[FDR_VALUE_LOCK].number, number);
    layouts_free(&layouts);

    struct bytes *damaged = _i % 2 ? &block : &payload;
    ((char *)damaged->start)[next_random(&seed) % damaged->size] = (char)next_random(&seed);
    damaged->size -= next_random(&seed) % 4;
    layouts_add(&layouts, block);
    for (size_t count = values_decode(&layouts, payload, values, FDR_FIELDS_MAX); count--;) {
        ck_assert(lies_in(bytes_of(values[count].name), block));
        ck_assert(values[count].type < FDR_VALUE_TEXT || !value_is_known(&values[count]) ||
                  lies_in(values[count].text, payload));
    }
    layouts_free(&layouts);
    text_free(&bytes);
    text_free(&made);
}
END_TEST

START_TEST(blanks_change_no_expression)
{
    static const char *const tokens[] = {"->b", ".c",   "[1]", "[-2]", "[0x10]", "*", ",d",
                                         "/s",  "/x32", "[",   "->",   "/",      ","};
    uint64_t seed = (uint64_t)_i;
    struct text tight = {0}, loose = {0};
    text_put(&tight, "f@p");
    text_put(&loose, " f @ p");
    for (uint64_t count = next_random(&seed) % 5; count--;) {
        const char *token = tokens[next_random(&seed) % (sizeof tokens / sizeof *tokens)];
        text_put(&tight, token);
        text_format(&loose, " %s\r\n", token);
    }
    struct args_value a = args_value_parse(text_string(&tight));
    struct args_value b = args_value_parse(text_string(&loose));
    ck_assert_str_eq(b.glob, "f");
    ck_assert(!a.mistake == !b.mistake && a.expression_count == b.expression_count);
    for (size_t i = 0; !a.mistake && i < a.expression_count; i++)
        ck_assert(a.expressions[i].step_count == b.expressions[i].step_count &&
                  a.expressions[i].format == b.expressions[i].format);
    args_value_free(&a);
    args_value_free(&b);
    text_free(&tight);
    text_free(&loose);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, damage_never_leads_outside, 0, ROUNDS);
    tcase_add_loop_test(tests, blanks_change_no_expression, 0, ROUNDS);
}
