/* Puts into words what a recording failed to catch. The runtime and `luge record` both say these.
 */
#ifndef FDR_PROTOCOL_OUTCOME_H
#define FDR_PROTOCOL_OUTCOME_H

#include "fdr/pool/pool.h"
#include "fdr/protocol/options.h"

enum { OUTCOME_SIZE = 512 };

/* Tells that the glob with this number has matched, in bits such as the outcome's. */
static inline void outcome_note_match(_Atomic uint64_t bits[POOL_GLOB_WORDS], size_t number)
{
    if (number < POOL_GLOB_WORDS * 64UL)
        bits[number / 64] |= 1ULL << number % 64;
}

/* These return false if there is nothing to say. */

/* Globs of the options that no process has matched. */
bool outcome_unmatched(const struct pool *pool, const struct options *options,
                       char text[OUTCOME_SIZE]);

/* Triggers whose functions exist, though no call of them has ended. */
bool outcome_uncalled(const struct pool *pool, const struct options *options,
                      char text[OUTCOME_SIZE]);

/* What the triggers saved, and what they only counted. */
bool outcome_triggers(const struct pool *pool, const char *log, char text[OUTCOME_SIZE]);

/* Triggers whose calls have gone on in untraced code. */
bool outcome_unseen_ends(const struct pool *pool, const struct options *options,
                         char text[OUTCOME_SIZE]);

/* Why a log has no call. */
const char *outcome_of_nothing(const struct pool *pool, const struct options *options);

/* One of its results. */
extern const char outcome_no_sleds[];

#endif
