/* Seastar's io-properties, which iotune writes: `disks`, a list of what each device can do. */
#pragma once

#include "base/node.h"
#include "result/result.h"

/* Where a plan's `io_properties` is the path of such a file, or such a map, replaces it with the
 * figures of the disk that holds the plan's storage, or of the only disk. */
int lp_io_properties_resolve(struct lp_node *document, struct lp_warnings *warnings,
                             struct lp_error *err);
