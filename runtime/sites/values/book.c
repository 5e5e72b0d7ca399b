#include "runtime/sites/values/book.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/sink.h"
#include "runtime/sites/detours/file_question.h"

#include <stdlib.h>

enum { CONTINUATIONS_MAX = 64 };

struct book {
    struct book *next;
    struct variables variables;
    const struct recipe **recipes;
    size_t recipe_count, size;
    uint64_t continuations[CONTINUATIONS_MAX];
    size_t continuation_count;
    struct recipes_reply reply[]; /* All of it. */
};

static struct book *books;

static bool can_be_fetched(const struct fetch *fetch)
{
    return (fetch->source != FETCH_REGISTER ||
            (fetch->number < JUMP_REGISTERS && arch_saved_places[fetch->number])) &&
           (fetch->source != FETCH_VECTOR || fetch->number < FETCH_VECTORS) &&
           fetch->loads <= FETCH_LOADS_MAX && fetch->last_size <= sizeof(uint64_t) &&
           (fetch->source == FETCH_NOTHING || (fetch->shift < 64 && fetch->bits - 1U < 64));
}

/* The recorder has made it from a file that may be damaged. */
static bool can_be_followed(const struct recipe *recipe)
{
    for (size_t i = 0; i < recipe->capture_count; i++)
        if (!can_be_fetched(&recipe->captures[i].value) ||
            !can_be_fetched(&recipe->captures[i].length))
            return false;
    return true;
}

static struct book *new_book(struct iovec reply, uintptr_t base)
{
    struct book *book = calloc(1, sizeof *book + reply.iov_len);
    if (!book)
        return NULL;
    memcpy(book->reply, reply.iov_base, book->size = reply.iov_len);
    const char *at = (const char *)(book->reply + 1), *end = at + book->reply->recipes_size;
    if (!(book->recipes = calloc((size_t)(end - at) / sizeof(struct recipe) + 1, sizeof(void *)))) {
        free(book);
        return NULL;
    }
    for (const struct recipe *recipe; (recipe = (const void *)at), at < end; at += recipe->size)
        if (can_be_followed(recipe))
            book->recipes[book->recipe_count++] = recipe;
    book->variables = (struct variables){.base = base, .items = (const void *)end};
    locks_add_variables(&book->variables);
    book->next = books;
    return books = book;
}

static struct book *keep(struct iovec reply, uintptr_t base)
{
    for (struct book *book = books; book; book = book->next)
        if (book->variables.base == base && book->size == reply.iov_len &&
            !memcmp(book->reply, reply.iov_base, book->size))
            return book;
    return new_book(reply, base);
}

struct book *book_open(struct module *file, uint64_t added_size)
{
    struct recipes_question head = {RECIPES_TAG, added_size};
    struct iovec reply;
    const char *failure =
        file_question_ask(file, QUESTION_RECIPES, (struct iovec){&head, sizeof head}, &reply);
    struct book *book = failure ? NULL : keep(reply, file->code.base);
    board_shrink(&process.sink->board);
    if (book)
        book->variables.count = book->reply->variable_count;
    else
        warning("the values in %s are not recorded: %s", file->path,
                failure ? failure : "out of memory");
    return book;
}

void book_close(struct book *book)
{
    if (book)
        book->variables.count = 0;
}

static int compare(const void *address, const void *item)
{
    uint64_t wanted = *(const uint64_t *)address;
    uint64_t found = (*(const struct recipe *const *)item)->address;
    return (wanted > found) - (wanted < found);
}

const struct recipe *book_find(const struct book *book, uint64_t address)
{
    const struct recipe *const *found =
        book ? bsearch(&address, book->recipes, book->recipe_count, sizeof(void *), compare) : NULL;
    static const union {
        struct recipe recipe;
        char with_empty_texts[sizeof(struct recipe) + 2];
    } continuation = {{.role = ROLE_CONTINUES}};
    for (size_t i = 0; book && i < book->continuation_count; i++)
        if (book->continuations[i] == address)
            return &continuation.recipe;
    return found ? *found : NULL;
}

bool book_add_continuation(struct book *book, uint64_t address)
{
    const struct recipe *known = book_find(book, address);
    if ((known && known->role != ROLE_NONE) || book->continuation_count == CONTINUATIONS_MAX)
        return false;
    book->continuations[book->continuation_count++] = address;
    return true;
}
