/* What a plan's `storage` turns out to be, and whether it may be written. */
#pragma once

#include <sys/stat.h>

#include "engine/workload.h"

enum lp_volume_kind {
    LP_VOLUME_DIRECTORY,
    LP_VOLUME_FILE,
    LP_VOLUME_DEVICE,
    LP_VOLUME_NULL,
};

struct lp_volume {
    enum lp_volume_kind kind;
    struct stat status;
    uint64_t size_bytes; /* Of a file or a device. */
};

int lp_volume_examine(const char *path, struct lp_volume *out, struct lp_error *err);
bool lp_volume_is_null(const char *path);
/* The device that the path is, or is on; 0 if it cannot be found. */
dev_t lp_volume_device(const char *path);
bool lp_volume_backs_a_loop_device(const struct stat *status);

/* Whether --destroy names this very file or device, by whatever path. */
bool lp_volume_may_destroy(const struct lp_volume *volume,
                           const struct lp_permissions *permissions);
/* Opens a block device so that nothing can mount it meanwhile, or a file; fails if anything holds
 * it now. */
int lp_volume_claim(const char *path, int flags, struct lp_error *err);
/* Fails if the directory lacks room for so many bytes and files. */
int lp_volume_check_space(const char *directory, uint64_t bytes, uint64_t files,
                          struct lp_error *err);
