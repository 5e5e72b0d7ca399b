/* A recipe tells a process where a function's values are. The recorder makes them from `args` and
 * `libcalls`, one file at a time. They make a process read its memory, so they come from the board.
 */
#ifndef FDR_PROTOCOL_RECIPES_H
#define FDR_PROTOCOL_RECIPES_H

#include "fdr/format/values.h"
#include "fdr/protocol/plan_question.h"

enum { FETCH_LOADS_MAX = 8, FETCH_VECTORS = 8, QUICK_CAPTURES_MAX = 16 };

enum fetch_source {
    FETCH_NOTHING,  /* The value is unknown. */
    FETCH_CONSTANT, /* 0, so the addend is all. */
    FETCH_REGISTER, /* Numbered as instructions do. */
    FETCH_VECTOR,   /* Its low 64 bits. */
    FETCH_FRAME,    /* The caller's stack pointer. */
};

/* The way to one number: take the source; for each load, read at that plus an offset; shift it
 * right, add the addend, and keep the low bits. All loads but the last read a pointer. */
struct fetch {
    uint8_t source, number;
    uint8_t loads, last_size;
    uint8_t shift, bits;
    uint8_t spare[2];
    int32_t offsets[FETCH_LOADS_MAX];
    uint64_t addend;
};

/* What becomes of the fetched number. */
enum capture_kind {
    CAPTURE_NUMBER,
    CAPTURE_STRING, /* Points to a text that ends at a zero, or at the length. */
    CAPTURE_BYTES,  /* Points to a text of the length. */
    CAPTURE_PATH,   /* A descriptor. */
    CAPTURE_LOCK,
    /* These give numbers again. */
    CAPTURE_ERRNO,  /* A result, of which -1 says that errno has the cause. */
    CAPTURE_ERROR,  /* A result that is 0 or the cause. */
    CAPTURE_HOLDER, /* Points to a lock of the kind that the role says. */
};

struct capture {
    uint64_t kind;
    uint64_t register_mask; /* If it is just the low bits of a register, these; otherwise 0. */
    struct fetch value, length;
};

/* What a function of the C library does, as far as Luge must follow it. */
enum role {
    ROLE_NONE, /* It is not one of `libcalls`. */
    ROLE_PLAIN,
    ROLE_SPAWNS, /* It has large frames, and lets no signal in. */
    ROLE_CLOSES, /* Its first argument. */
    ROLE_OPENS,  /* Its result. */
    ROLE_CHANGES_DESCRIPTORS,
    /* These take a lock as their first argument, and are recorded only if it is not free. */
    ROLE_LOCKS_MUTEX,
    ROLE_LOCKS_TO_READ,
    ROLE_LOCKS_TO_WRITE,
    ROLE_TAKES_SEMAPHORE,
    /* These are never recorded. */
    ROLE_UNLOCKS_RWLOCK,
    ROLE_CONTINUES, /* A libcall jumps to it, and ends when it returns. */
};

static inline bool role_changes_descriptors(enum role role)
{
    return ROLE_CLOSES <= role && role <= ROLE_CHANGES_DESCRIPTORS;
}

/* Behind the captures stand its layout block, two zero-terminated texts, and padding to 8 bytes. */
struct recipe {
    uint64_t address; /* The function's, at link time. */
    uint64_t key;     /* Its layout's. */
    uint64_t matches; /* Bit N: it matches value N of `args`. */
    uint32_t size, layout_size;
    uint8_t role;
    uint8_t argument_count, capture_count; /* The arguments come first, then the results. */
    /* It has no role, and at most QUICK_CAPTURES_MAX of these, each with a `register_mask`. */
    bool has_quick_arguments, has_quick_results;
    uint8_t spare[3];
    struct capture captures[];
};

static inline const char *recipe_layout(const struct recipe *recipe)
{
    return (const char *)(recipe->captures + recipe->capture_count);
}

/* The name that a libcall goes by; or empty. */
static inline const char *recipe_libcall(const struct recipe *recipe)
{
    return recipe_layout(recipe) + recipe->layout_size;
}

/* What could not be done as `args` asks; or empty. */
static inline const char *recipe_complaint(const struct recipe *recipe)
{
    return strchr(recipe_libcall(recipe), '\0') + 1;
}

/* A variable that may hold a lock. */
struct variable {
    uint64_t address, size;
    uint64_t name; /* An offset from the first variable. */
};

/* The answer. Then follow the recipes and the variables, each by address, and their names. */
struct recipes_reply {
    uint64_t recipes_size, variable_count;
};

/* A struct plan_question follows. */
struct recipes_question {
    char tag[8];         /* RECIPES_TAG, which tells it from other questions on the board. */
    uint64_t added_size; /* So many bytes of what `luge on` has added to `args` count. */
};

#define RECIPES_TAG "recipes"
_Static_assert(sizeof(struct recipes_question) <= FILE_QUESTION_HEAD_MAX, "it is such a head");

/* The files that `libcalls` patches. Until glibc 2.34, the second has some of the calls. */
#define LIBCALLS_FILES "libc.so.6:libpthread.so.0"

#endif
