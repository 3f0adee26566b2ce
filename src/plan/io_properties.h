/* Seastar's io-properties, which iotune writes: `disks`, a list of what each device can do.
 * Also the lenient reading that Seastar's other files share with it. */
#pragma once

#include "base/keys.h"
#include "result/result.h"

/* Where a plan's `io_properties` is the path of such a file, or such a map, replaces it with the
 * figures of the disk that holds the plan's storage, or of the only disk. */
int lp_io_properties_resolve(struct lp_node *document, struct lp_warnings *warnings,
                             struct lp_error *err);

/* The YAML of a small file. */
int lp_seastar_load(const char *path, struct lp_node **out, struct lp_error *err);
/* Warns that an entry is ignored, and names the nearest key of the scope. */
void lp_seastar_warn_unknown(const struct lp_node *entry, const struct lp_key *keys, uint32_t scope,
                             struct lp_warnings *warnings);
/* Removes from a map, with a warning, each entry that is not one of the keys. */
void lp_seastar_drop_unknown(struct lp_node *map, const struct lp_key *keys,
                             struct lp_warnings *warnings);
