#include "patcher/globs.h"

#include "fdr/base/hash.h"
#include "patcher/function_names.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 16 << 10, CLUE_SIZE = 32, CLUES_WORTH_TRYING = 32 };

struct glob {
    const char *text;
    bool matched;
    char clue[CLUE_SIZE]; /* Letters that a mangled name must hold to match; may be empty. */
};

struct glob_set {
    size_t count, wild_count, clue_count, mask;
    struct glob *globs;
    struct glob **wild;  /* Those with wildcards. */
    struct glob **clues; /* Those that can match a demangled name. */
    struct glob **exact; /* Open-addressed, by text. */
    bool may_match_parameters;
    size_t unmatched;
    size_t name_length;
    char name[NAME_SIZE];
    char one_of_several[NAME_SIZE];
};

/* Words that a demangled C++ name can hold though its mangled form does not. */
static const char supplied_words[] =
    "std allocator basic_string char_traits basic_istream basic_ostream basic_iostream operator "
    "new delete co_await sizeof alignof typeid throw noexcept decltype nullptr auto const volatile "
    "restrict void bool unsigned signed wchar_t short long double float __int __float _Float _t "
    "decimal half __vector _Complex _Imaginary bfloat anonymous namespace lambda unnamed type abi "
    "clone non virtual covariant return thunk to for TLS init wrapper function transaction_safe "
    "true false static_cast dynamic_cast reinterpret_cast const_cast this parm default arg string "
    "literal global constructors destructors keyed guard variable hidden alias typename template "
    "class requires friend initializer module java _Sat _Accum _Fract ull ul ll u l x";

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define WORD_CHARACTERS LETTERS "0123456789"

/* Whether these letters cannot be the demangler's own: as a whole word, or else as part of one. */
static bool is_from_source(const char *letters, size_t length, bool whole)
{
    const char *end = supplied_words + sizeof supplied_words;
    for (const char *at = supplied_words; (at = memmem(at, (size_t)(end - at), letters, length));
         at++)
        if (!whole ||
            ((at == supplied_words || at[-1] == ' ') && (!at[length] || at[length] == ' ')))
            return false;
    return true;
}

/* The longest run of word characters that holds letters from the source. */
static void find_clue(struct glob *glob)
{
    const char *text = glob->text, *end = text + strcspn(text, "[\\");
    for (size_t length; text < end; text += length + !length) {
        length = strspn(text, WORD_CHARACTERS);
        size_t letters = strspn(text, LETTERS);
        bool open_before = text > glob->text && strchr("*?", text[-1]);
        bool whole =
            letters == length && !open_before && !(text[length] && strchr("*?[\\", text[length]));
        if (letters && length > strlen(glob->clue) && is_from_source(text, letters, whole))
            snprintf(glob->clue, CLUE_SIZE, "%.*s", (int)length, text);
    }
}

/* Rust's older names are C++'s, with a hash as their last part. */
static bool is_rust(const char *mangled)
{
    return mangled[1] == 'R' || strstr(mangled, "17h");
}

static size_t hash(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

struct glob_set *glob_set_new(char *const *globs, size_t count)
{
    struct glob_set *set = calloc(1, sizeof *set);
    size_t slots = 1;
    while (slots <= 2 * count)
        slots *= 2;
    if (!set || !(set->globs = calloc(count + 1, sizeof *set->globs)) ||
        !(set->exact = calloc(slots + 2 * count, sizeof(struct glob *)))) {
        glob_set_free(set);
        return NULL;
    }
    set->count = set->unmatched = count;
    set->mask = slots - 1;
    set->wild = set->exact + slots;
    set->clues = set->wild + count;
    for (size_t i = 0; i < count; i++) {
        struct glob *glob = &set->globs[i];
        glob->text = globs[i];
        size_t at = hash(glob->text);
        while (set->exact[at &= set->mask])
            at++;
        set->exact[at] = glob;
        if (strpbrk(glob->text, "*?[\\"))
            set->wild[set->wild_count++] = glob;
        if (!is_mangled(glob->text)) {
            find_clue(glob);
            set->clues[set->clue_count++] = glob;
            set->may_match_parameters |= strpbrk(glob->text, "*?[(") != NULL;
        }
    }
    return set;
}

void glob_set_free(struct glob_set *set)
{
    if (!set)
        return;
    free(set->globs);
    free(set->exact);
    free(set);
}

static bool note_match(struct glob_set *set, struct glob *glob)
{
    set->unmatched -= !glob->matched;
    return glob->matched = true;
}

static bool match_text(struct glob_set *set, const char *text)
{
    bool found = false;
    for (size_t i = 0; i < set->wild_count; i++) {
        struct glob *glob = set->wild[i];
        if (!(found && glob->matched) && strstr(text, glob->clue) && !fnmatch(glob->text, text, 0))
            found = note_match(set, glob);
    }
    for (size_t at = hash(text); set->exact[at &= set->mask]; at++)
        if (!strcmp(set->exact[at]->text, text))
            found = note_match(set, set->exact[at]);
    return found;
}

/* Demangling is slow, and most names can be ruled out without it. */
static bool is_worth_demangling(const struct glob_set *set, const char *raw_name, bool found)
{
    if (!is_mangled(raw_name) || !set->clue_count)
        return false;
    if (raw_name[1] == 'R' || set->clue_count > CLUES_WORTH_TRYING)
        return true;
    for (size_t i = 0; i < set->clue_count; i++)
        if (!(found && set->clues[i]->matched) && strstr(raw_name, set->clues[i]->clue))
            return true;
    return false;
}

static void append(const char *text, size_t length, void *context)
{
    struct glob_set *set = context;
    size_t room = NAME_SIZE - 1 - set->name_length;
    length = length < room ? length : room;
    *(char *)mempcpy(set->name + set->name_length, text, length) = '\0';
    set->name_length += length;
}

static bool match_demangled(struct glob_set *set, const char *raw_name,
                            int (*demangle)(const char *, int, demangle_callbackref, void *),
                            int style)
{
    set->name_length = 0;
    return demangle(raw_name, style, append, set) && set->name_length && match_text(set, set->name);
}

static bool match_symbol(struct glob_set *set, const char *raw_name)
{
    bool found = match_text(set, raw_name);
    const char *suffix = strchr(raw_name, '.');
    if (suffix) {
        set->name_length = 0;
        append(raw_name, (size_t)(suffix - raw_name), set);
        found |= match_text(set, set->name);
    }
    if (!is_worth_demangling(set, raw_name, found))
        return found;
    if (is_rust(raw_name))
        found |= match_demangled(set, raw_name, rust_demangle_callback, DMGL_ANSI);
    if (!found || set->unmatched)
        found |= match_demangled(set, raw_name, cplus_demangle_v3_callback, DMGL_ANSI);
    if ((!found || set->unmatched) && set->may_match_parameters)
        found |=
            match_demangled(set, raw_name, cplus_demangle_v3_callback, DMGL_ANSI | DMGL_PARAMS);
    return found;
}

bool glob_set_match(struct glob_set *set, const char *raw_name)
{
    if (!set->count)
        return false;
    /* The most common glob, and the only one that matches a stripped function. */
    if (set->count == 1 && !strcmp(set->globs->text, "*"))
        return set->globs->matched = true;
    if (!strstr(raw_name, SLED_NAME_SEPARATOR))
        return match_symbol(set, raw_name);
    bool found = match_text(set, raw_name);
    for (const char *rest = raw_name, *name; (name = rest);) {
        snprintf(set->one_of_several, NAME_SIZE, "%.*s", (int)sled_name_next(&rest), name);
        found |= match_symbol(set, set->one_of_several);
    }
    return found;
}

bool glob_set_was_matched(const struct glob_set *set, size_t index)
{
    return set->globs[index].matched;
}
