#include "tools/base/human.h"

#include "tools/base/digits.h"

char *human_count(char *to, uint64_t count)
{
    if (count < 1000)
        return put_below_thousand(to, count);
    return put_three_digits(PUT(human_count(to, count / 1000), ","), count % 1000);
}

char *human_duration(char *to, uint64_t ns)
{
    if (ns < 1000)
        return PUT(put_below_thousand(to, ns), "ns");
    /* Three digits are kept, each worth 10^power ns; whole seconds are never dropped. */
    unsigned power = 1;
    for (; ns >= 9995 && power < 9; power++)
        ns /= 10;
    to = put_number(to, (ns + 5) / 10);
    size_t decimals = (9 - power) % 3;
    if (decimals) {
        memmove(to - decimals + 1, to - decimals, 2);
        *(to++ - decimals) = '.';
    }
    return power <= 3 ? PUT(to, "us") : power <= 6 ? PUT(to, "ms") : PUT(to, "s");
}

char *human_moment(char *to, uint64_t ns)
{
    to = put_thousandths(to, ns / 1000000);
    return PUT(put_three_digits(put_three_digits(to, ns / 1000 % 1000), ns % 1000), "s");
}

void text_human(struct text *text, human_format *format, uint64_t value, size_t width)
{
    char buffer[3 * DIGITS_ROOM] = "", *start = buffer + DIGITS_ROOM;
    memset(buffer, ' ', DIGITS_ROOM);
    char *end = format(start, value);
    size_t size = (size_t)(end - start) < width ? width : (size_t)(end - start);
    memcpy(text_room(text, DIGITS_ROOM), end - size, DIGITS_ROOM);
    text->size += size;
}
