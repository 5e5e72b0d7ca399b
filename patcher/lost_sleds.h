/* Explains a file that was built with sleds, but has no map that leads to them. */
#ifndef PATCHER_LOST_SLEDS_H
#define PATCHER_LOST_SLEDS_H

#include <libelf.h>
#include <stdbool.h>

/* What a file tells of the tools that made it. */
struct makers {
    bool is_gold;
    bool links_luge;
};

/* An idle sled of the file's CPU, to search for. */
struct sled_bytes {
    const void *start;
    size_t size;
};

/* For a file with no sleds in its map: what took them away, or NULL if it seems never to have had
 * any. Code is searched only where a cause is likely, as most files have no sleds. */
const char *lost_sleds_cause(struct sled_bytes sled, Elf *elf, struct makers makers);

/* Whether UPX has compressed the file, so that its bytes are not those that run. */
bool lost_sleds_is_packed(Elf *elf);
extern const char lost_sleds_packed[];

#endif
