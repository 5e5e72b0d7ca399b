#include "tools/names/abridge.h"

#define NOISE(long_form, short_form) {long_form, sizeof(long_form) - 1, short_form}

static const struct noise {
    const char *long_form;
    size_t size;
    const char *short_form;
} noises[] = {
    NOISE("std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
          "std::string"),
    NOISE("std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
          "std::string"),
    NOISE("std::basic_string_view<char, std::char_traits<char> >", "std::string_view"),
    NOISE("std::basic_ostream<char, std::char_traits<char> >", "std::ostream"),
    NOISE("std::basic_istream<char, std::char_traits<char> >", "std::istream"),
    NOISE("std::__cxx11::", "std::"),
    NOISE("std::__1::", "std::"),
    NOISE("(anonymous namespace)::", ""),
    NOISE("[abi:cxx11]", ""),
    NOISE(" >", ">"),
    /* These go with their own arguments. */
    NOISE(", std::allocator<", ""),
    NOISE(", std::__1::allocator<", ""),
    NOISE(", std::default_delete<", ""),
};

static bool has_prefix_at(const char *at, const char *end, const char *prefix, size_t size)
{
    return *at == *prefix && (size_t)(end - at) >= size && !memcmp(at, prefix, size);
}

static const struct noise *noise_at(const char *at, const char *end)
{
    if (*at != 's' && *at != '(' && *at != '[' && *at != ' ' && *at != ',')
        return NULL;
    for (const struct noise *noise = noises; noise < noises + sizeof noises / sizeof *noises;
         noise++)
        if (has_prefix_at(at, end, noise->long_form, noise->size))
            return noise;
    return NULL;
}

static bool is_word(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
           c & 0x80;
}

/* The size of the token here. An operator's name is one, so that its signs are no brackets. */
static inline size_t token_size(const char *at, const char *end)
{
    static const char keyword[] = "operator";
    const char *next = at;
    while (next < end && is_word(*next))
        next++;
    if (next - at == sizeof keyword - 1 && !memcmp(at, keyword, sizeof keyword - 1))
        while (next < end && strchr("<>=-", *next))
            next++;
    if (next > at)
        return (size_t)(next - at);
    return has_prefix_at(at, end, "->", 2) ? 2 : 1;
}

/* The size of an inline namespace that only names a version, as "json_abi_v3_11_2::" does; or 0. */
static size_t version_tag_size(const char *at, const char *end)
{
    size_t size = token_size(at, end);
    bool is_tag = at[size - 1] >= '0' && at[size - 1] <= '9' && at + size < end &&
                  has_prefix_at(at + size, end, "::", 2) &&
                  (memmem(at, size, "_abi_", 5) || has_prefix_at(at, end, "lts_20", 6));
    return is_tag ? size + 2 : 0;
}

/* Past the bracket that closes the one at `at`; NULL if there is none. */
static const char *skip_brackets(const char *at, const char *end)
{
    for (int angles = 0, parentheses = 0; at < end;) {
        parentheses += (*at == '(') - (*at == ')');
        angles += parentheses ? 0 : (*at == '<') - (*at == '>');
        at += token_size(at, end);
        if (!angles)
            return at;
    }
    return NULL;
}

/* The last parentheses, if only qualifiers and a clone's suffix follow them. */
static const char *find_parameters(const char *start, const char *end)
{
    const char *at = memrchr(start, ')', (size_t)(end - start));
    if (!at || (at + 1 < end && at[1] != ' ') || memchr(at, '>', (size_t)(end - at)))
        return end;
    for (int depth = 0; at > start; at--)
        if (!(depth += (*at == ')') - (*at == '(')))
            return at;
    return end;
}

void abridge(struct bytes name, unsigned abridgements, size_t width, struct text *out)
{
    const char *at = name.start, *end = at + name.size, *past;
    if (abridgements & DROP_PARAMETERS)
        end = find_parameters(at, end);
    out->size = 0;
    while (at < end && out->size <= width) {
        const struct noise *noise = noise_at(at, end);
        size_t tag;
        /* Rust's <Type as Trait> opens a path; that is a name, not arguments. */
        bool may_fold = abridgements & FOLD_BRACKETS && *at == '<' && at > name.start;
        if (noise && noise->long_form[noise->size - 1] == '<') {
            past = skip_brackets(at + noise->size - 1, end);
            at = past ? past : end;
        } else if (noise) {
            text_put(out, noise->short_form);
            at += noise->size;
        } else if (at > name.start && at[-1] == ':' && (tag = version_tag_size(at, end))) {
            at += tag;
        } else if (may_fold && (past = skip_brackets(at, end))) {
            text_put(out, "<...>");
            at = past;
        } else {
            size_t size = token_size(at, end);
            text_add(out, at, size);
            at += size;
        }
    }
}
