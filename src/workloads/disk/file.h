/* Making, filling and examining one file. Functions give 0 or a negative errno unless they say. */
#pragma once

#include <stdbool.h>

#include "base/progress.h"
#include "workloads/disk/random_data.h"

/* Sizes are rounded up to this, which any device's block divides. */
#define LP_FILE_GRAIN UINT64_C(65536)

static inline uint64_t lp_file_round_up(uint64_t size_bytes)
{
    return (size_bytes + LP_FILE_GRAIN - 1) / LP_FILE_GRAIN * LP_FILE_GRAIN;
}

/* A new file with no name in the directory: its descriptor, or -1 and errno. If `path` is not NULL
 * the file is to be kept there: it is marked as ours, and lp_file_name() finishes the job. */
int lp_file_create(const char *directory, const char *path);
/* Fails if something else has taken the name meanwhile. */
int lp_file_name(int fd, const char *path);
/* A descriptor of the same file with flags of its own, or a negative errno. */
int lp_file_reopen(int fd, int flags);
/* The mark lets a later run write to a kept file; where it cannot be set, that takes --destroy. */
void lp_file_mark(int fd);
bool lp_file_is_ours(const char *path);
/* Whether the file is nothing but holes. */
bool lp_file_is_blank(const char *path);
/* XFS only, and only while the file is empty. */
int lp_file_hint_extents(int fd, uint64_t size_bytes);
/* Allocates ahead, where the file system can, so that the file is not fragmented. */
int lp_file_reserve(int fd, uint64_t size_bytes);
/* The smallest size that O_DIRECT takes, found by trying; 0 if it takes none. A file of ours is
 * tried by writing its first bytes, since a hole can be read at any size. */
uint64_t lp_file_direct_block(int fd, bool ours);
/* Writes the data over so much of the file and flushes it; -EINTR on a signal. */
int lp_file_fill(int fd, uint64_t start, uint64_t size_bytes, bool direct,
                 const struct lp_data *data, const char *subject, struct lp_progress *progress);

/* Tells the storage that these bytes are not needed: a discard on a device, a hole in a file. As a
 * system call, it gives -1 and errno. */
int lp_file_discard(int fd, bool is_device, uint64_t start, uint64_t size_bytes);

/* Cuts off the hole at the end of a file that was sized ahead and written from its start. */
int lp_file_trim(int fd);

/* Whether some of the first `size_bytes` was never written. */
bool lp_file_has_holes(int fd, uint64_t size_bytes);
/* Whether the file system takes O_DIRECT and goes through the page cache all the same, as ext4
 * does with data=journal. Only Linux 6.1 and later tell. */
bool lp_file_ignores_direct(int fd);
/* The file system's name if it answers from memory even with O_DIRECT, else NULL. */
const char *lp_file_memory_backed(int fd);
/* Whether that is because there is nothing else: tmpfs or ramfs. */
bool lp_file_is_in_memory(int fd);
