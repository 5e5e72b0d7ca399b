#include "runtime/event/values/encode.h"

#include "runtime/event/values/descriptors.h"
#include "runtime/event/values/locks.h"

#include <errno.h>

/* A text is read with one more byte, which tells whether it goes on. */
enum { TEXT_MAX = 200, LOCK_NAME_MAX = 100 };
enum { TEXT_HEAD = 2, TEXT_ROOM = TEXT_HEAD + TEXT_MAX + 1 };

_Static_assert(sizeof(struct fdr_values_head) + TEXT_ROOM <= QUICK_PAYLOAD, "a text always fits");

__attribute__((noinline)) static uint64_t vector_register(unsigned number)
{
    uint64_t vectors[FETCH_VECTORS];
    arch_read_vectors(vectors);
    return vectors[number];
}

__attribute__((noinline)) static bool follow_loads(const struct fetch *fetch, struct peeker *peeker,
                                                   uint64_t *number)
{
    for (unsigned i = 0; i < fetch->loads; i++) {
        size_t size = i + 1 == fetch->loads ? fetch->last_size : sizeof *number;
        uintptr_t address = *number + (uint64_t)fetch->offsets[i];
        *number = 0;
        if (peek_bytes(peeker, number, address, size) < size)
            return false;
    }
    return true;
}

INLINE enum fdr_value_state fetch_number(const struct fetch *fetch, const struct reading *reading,
                                         uint64_t *result)
{
    uint64_t number = 0;
    if (UNLIKELY(!reading->saved || fetch->source == FETCH_NOTHING))
        return FDR_VALUE_UNKNOWN;
    if (LIKELY(fetch->source == FETCH_REGISTER))
        number = saved_register(reading->saved, fetch->number);
    else if (fetch->source == FETCH_FRAME)
        number = reading->frame;
    else if (fetch->source == FETCH_VECTOR)
        number = vector_register(fetch->number);
    if (fetch->loads) {
        uint64_t loaded = number;
        if (!follow_loads(fetch, reading->peeker, &loaded))
            return FDR_VALUE_UNREADABLE;
        number = loaded;
    }
    *result = ((number >> fetch->shift) + fetch->addend) & UINT64_MAX >> (64 - fetch->bits);
    return FDR_VALUE_WHOLE;
}

static char *put_state(char *at, enum fdr_value_state state)
{
    *at = (char)state;
    return at + 1;
}

/* Its bytes stand in their place already. */
static char *put_text(char *at, size_t size, bool goes_on)
{
    put_state(at, goes_on || size > TEXT_MAX ? FDR_VALUE_CUT : FDR_VALUE_WHOLE);
    at[1] = (char)(size = MIN(size, TEXT_MAX));
    return at + TEXT_HEAD + size;
}

static char *put_programs_text(char *at, const struct capture *capture,
                               const struct reading *reading, uintptr_t address)
{
    uint64_t length;
    enum fdr_value_state state = fetch_number(&capture->length, reading, &length);
    if (state != FDR_VALUE_WHOLE)
        return put_state(at, state);
    if (!length)
        return put_text(at, 0, false);
    if (!address)
        return put_state(at, FDR_VALUE_NULL);
    char *text = at + TEXT_HEAD;
    size_t wanted = MIN(length, TEXT_MAX + 1);
    size_t size = capture->kind == CAPTURE_STRING
                      ? peek_string(reading->peeker, text, address, wanted)
                      : peek_bytes(reading->peeker, text, address, wanted);
    if (!size)
        return put_state(at, FDR_VALUE_UNREADABLE);
    if (capture->kind == CAPTURE_STRING && !text[size - 1])
        return put_text(at, size - 1, false);
    return put_text(at, size, size < length);
}

static char *put_path(char *at, int fd, const struct reading *reading)
{
    uint64_t now = role_changes_descriptors(reading->recipe->role) ? 0 : reading->now;
    size_t size = descriptor_path(fd, at + TEXT_HEAD, TEXT_MAX + 1, now);
    return size ? put_text(at, size, false) : put_state(at, FDR_VALUE_UNKNOWN);
}

static char *put_lock(char *at, uint64_t address)
{
    const volatile char *name = lock_name(&address);
    size_t size = 0;
    for (; name[size] && size < LOCK_NAME_MAX; size++)
        at[TEXT_HEAD + size] = name[size];
    at = put_text(at, size, false);
    *(loose_word *)at = address;
    return at + sizeof address;
}

static char *put_fetched(char *at, const struct capture *capture, const struct reading *reading,
                         uint64_t number)
{
    switch (capture->kind) {
    case CAPTURE_NUMBER:
        return put_number(at, number);
    case CAPTURE_PATH:
        return (int)number < 0 ? put_state(at, FDR_VALUE_ABSENT)
                               : put_path(at, (int)number, reading);
    case CAPTURE_ERRNO:
        return number == UINT64_MAX >> (64 - capture->value.bits) ? put_number(at, (uint32_t)errno)
                                                                  : put_state(at, FDR_VALUE_ABSENT);
    case CAPTURE_ERROR:
        return number ? put_number(at, number) : put_state(at, FDR_VALUE_ABSENT);
    case CAPTURE_LOCK:
        return put_lock(at, number);
    case CAPTURE_HOLDER:
        number = (uint32_t)lock_holder(reading->recipe->role, (const void *)number);
        return number ? put_number(at, number) : put_state(at, FDR_VALUE_UNKNOWN);
    default:
        return put_programs_text(at, capture, reading, number);
    }
}

char *put_capture(char *at, const char *limit, const struct capture *capture,
                  const struct reading *reading)
{
    bool is_error = capture->kind == CAPTURE_ERRNO || capture->kind == CAPTURE_ERROR;
    bool is_number = capture->kind == CAPTURE_NUMBER || capture->kind >= CAPTURE_ERRNO;
    if (limit - at < (is_number ? NUMBER_ROOM : TEXT_ROOM))
        return NULL;
    uint64_t number;
    enum fdr_value_state state = fetch_number(&capture->value, reading, &number);
    return state == FDR_VALUE_WHOLE ? put_fetched(at, capture, reading, number)
                                    : put_state(at, is_error ? FDR_VALUE_ABSENT : state);
}
