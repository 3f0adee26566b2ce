/* Opens and fills what the survey found to be needed. */
#include "workloads/disk/storage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "workloads/disk/file.h"

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_round((double)bytes, LP_UNIT_BYTES);
}

void lp_storage_done(struct lp_storage *storage)
{
    for (struct lp_store *store = storage->stores; store != storage->stores + storage->count;
         store++) {
        if (store->sized_ahead && store->fd >= 0 && store->kind != LP_STORE_SCRATCH &&
            store->kind <= LP_STORE_GIVEN)
            lp_file_trim(store->fd);
        lp_closep(&store->fd);
        free(store->path);
        free(store->directory);
        free(store->job);
        free(store->direct_location);
    }
    free(storage->stores);
    *storage = (struct lp_storage){0};
}

void lp_storage_describe(const struct lp_storage *storage, FILE *out)
{
    for (size_t i = 0; i < storage->count; i++) {
        const struct lp_store *store = &storage->stores[i];
        LP_AUTO(lp_freep)
        char *size = store->appended ? lp_strdup("to append to")
                                     : lp_format("of %s", size_text(store->fill_bytes).text);
        if (store->kind == LP_STORE_SCRATCH)
            fprintf(out, "create, and then remove, a scratch file %s in %s", size,
                    store->directory);
        else if (store->kind == LP_STORE_NEW || store->kind == LP_STORE_KEPT)
            fprintf(out, "%s and keep %s, a file %s",
                    store->kind == LP_STORE_NEW ? "create" : "reuse", store->path, size);
        else if (store->kind == LP_STORE_NULL)
            continue;
        else
            fprintf(out, "%s %s", store->written ? "OVERWRITE" : "read", store->path);
        fprintf(out, ", for job \"%s\"\n", store->job);
    }
}

static bool is_made_here(const struct lp_store *store)
{
    return store->kind == LP_STORE_SCRATCH || store->kind == LP_STORE_NEW;
}

static int open_store(struct lp_store *store, struct lp_error *err)
{
    bool writes = store->written || store->kind == LP_STORE_KEPT;
    if (store->kind == LP_STORE_DEVICE && writes) {
        store->fd = lp_volume_claim(store->path, O_RDWR, err);
        return LP_MIN(store->fd, 0);
    }
    if (!is_made_here(store)) {
        store->fd = open(store->path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
        return store->fd < 0 ? lp_error_errno(err, errno, "open %s", store->path) : 0;
    }

    store->fd = lp_file_create(store->directory, store->kind == LP_STORE_NEW ? store->path : NULL);
    if (store->fd < 0)
        return lp_error_errno(err, errno, "create a file in %s", store->directory);
    store->hint_ignored =
        store->extent_hint_bytes && lp_file_hint_extents(store->fd, store->extent_hint_bytes) < 0;
    int rc = store->fallocate ? lp_file_reserve(store->fd, store->fill_bytes) : 0;
    return rc < 0 ? lp_error_errno(err, -rc, "make room for %s in %s",
                                   size_text(store->fill_bytes).text, store->directory)
                  : 0;
}

static int check_direct(const struct lp_store *store, struct lp_error *err)
{
    if (!store->direct_bits || store->kind == LP_STORE_NULL)
        return 0;
    const char *where = store->directory ? store->directory : store->path;
    uint64_t block_bytes = lp_file_direct_block(store->fd, is_made_here(store));
    if (block_bytes == 0)
        return lp_error_invalid(err,
                                "%s: %s does not support O_DIRECT; choose other storage, or set "
                                "options.direct to false",
                                store->direct_location, where);
    if (store->direct_bits % block_bytes != 0)
        return lp_error_invalid(
            err, "%s: reqsize: O_DIRECT in %s needs sizes and offsets that are a multiple of %s",
            store->direct_location, where, size_text(block_bytes).text);
    return 0;
}

static int fill(const struct lp_store *store, struct lp_progress *progress)
{
    if (store->kind > LP_STORE_KEPT || store->fill_bytes == 0)
        return 0;
    if (store->kind == LP_STORE_KEPT) {
        lp_file_mark(store->fd);
        if (store->volume.size_bytes >= store->fill_bytes &&
            !lp_file_has_holes(store->fd, store->fill_bytes))
            return 0;
    }
    LP_AUTO(lp_freep)
    char *subject = lp_format("filling %s for %s", size_text(store->fill_bytes).text, store->job);
    /* Through the cache if a step will use it, so that the first step is no colder than the rest.
     */
    return lp_file_fill(store->fd, store->fill_bytes, !store->buffered, subject, progress);
}

int lp_storage_prepare(struct lp_storage *storage, struct lp_progress *progress,
                       struct lp_error *err)
{
    /* Every refusal comes before the first long fill. */
    for (size_t i = 0; i < storage->count; i++)
        if (open_store(&storage->stores[i], err) < 0 || check_direct(&storage->stores[i], err) < 0)
            return -EINVAL;
    for (size_t i = 0; i < storage->count; i++) {
        const struct lp_store *store = &storage->stores[i];
        int rc = fill(store, progress);
        if (rc == 0 && store->kind == LP_STORE_NEW)
            rc = lp_file_name(store->fd, store->path);
        if (rc < 0) {
            lp_error_write(err, -rc, "job \"%s\": prepare a file in %s", store->job,
                           store->directory);
            return rc == -EINTR ? rc : -EIO;
        }
    }
    return 0;
}
