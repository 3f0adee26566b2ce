#include "plan/io_properties.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plan/classes.h"
#include "text/yaml.h"

#define SMALL_FILE_BYTES_MAX (1U << 20)

void lp_seastar_warn_unknown(const struct lp_node *entry, const struct lp_key *keys, uint32_t scope,
                             struct lp_warnings *warnings)
{
    struct lp_error unknown;
    lp_keys_unknown_entry(keys, scope, entry->key, entry, &unknown);
    lp_warnings_add(warnings, "ignored", "%s: ignored the %s", entry->key_location, unknown.text);
}

void lp_seastar_drop_unknown(struct lp_node *map, const struct lp_key *keys,
                             struct lp_warnings *warnings)
{
    for (size_t i = 0; map->kind == LP_NODE_MAP && i < map->count;) {
        const struct lp_node *entry = map->items[i];
        if (lp_keys_find(keys, entry->key)) {
            i++;
        } else {
            lp_seastar_warn_unknown(entry, keys, LP_SCOPE_ALL, warnings);
            lp_node_remove(map, entry->key);
        }
    }
}

int lp_seastar_load(const char *path, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, SMALL_FILE_BYTES_MAX, &input, err);
    return rc < 0 ? rc : lp_yaml_parse(&input, out, err);
}

/* Whether a path below a mount point is on another file system, mounted further down. */
static bool is_elsewhere(const char *mountpoint, const char *path)
{
    struct stat outer;
    struct stat inner;
    return stat(mountpoint, &outer) == 0 && stat(path, &inner) == 0 &&
           (S_ISDIR(inner.st_mode) || S_ISREG(inner.st_mode)) && outer.st_dev != inner.st_dev;
}

/* 0 if the mount point does not hold the real path `storage`; more, the nearer to it it is. */
static size_t nearness(const char *mountpoint, const char *storage)
{
    LP_AUTO(lp_freep) char *real = mountpoint && storage ? realpath(mountpoint, NULL) : NULL;
    if (!real)
        return 0;
    size_t size = strlen(real);
    bool holds = strncmp(real, storage, size) == 0 &&
                 (size == 1 || storage[size] == '/' || storage[size] == '\0');
    return holds && !is_elsewhere(real, storage) ? size : 0;
}

static size_t disk_nearness(const struct lp_node *disk, const char *storage)
{
    size_t most = nearness(lp_node_text(disk, "mountpoint"), storage);
    const struct lp_node *list = lp_node_get(disk, "mountpoints");
    for (size_t i = 0; list && i < list->count; i++) {
        size_t next = nearness(list->items[i]->text, storage);
        most = LP_MAX(most, next);
    }
    return most;
}

/* NULL if there are several and none holds the storage. */
static const struct lp_node *pick_disk(const struct lp_node *disks, const char *storage)
{
    LP_AUTO(lp_freep) char *real = realpath(storage, NULL);
    const struct lp_node *best = disks->count == 1 ? disks->items[0] : NULL;
    size_t most = 0;
    for (size_t i = 0; i < disks->count; i++) {
        size_t next = disk_nearness(disks->items[i], real);
        if (next > most) {
            most = next;
            best = disks->items[i];
        }
    }
    return best;
}

/* Seastar reads a count as it does a size, so that 1k is 1024. */
static void normalize_count(struct lp_node *disk, const char *key)
{
    struct lp_error unused;
    uint64_t count = 0;
    const struct lp_node *node = lp_node_get(disk, key);
    if (!node || !node->text ||
        lp_units_parse_integer(node->text, LP_UNIT_BYTES, &count, &unused) < 0)
        return;
    struct lp_label text = lp_units_exact_integer(count, LP_UNIT_COUNT);
    lp_node_put(disk, key, lp_node_scalar(text.text, node->location));
}

static struct lp_node *figures_of(const struct lp_node *entry, struct lp_warnings *warnings)
{
    static const char *const unused[] = {"read_saturation_length", "write_saturation_length",
                                         "physical_block_size"};
    struct lp_node *disk = lp_node_copy(entry);
    lp_node_remove(disk, "mountpoint");
    lp_node_remove(disk, "mountpoints");
    for (size_t i = 0; i < LP_COUNT(unused); i++) {
        const struct lp_node *node = lp_node_get(disk, unused[i]);
        if (node)
            lp_warnings_add(warnings, "ignored",
                            "%s: ignored %s, since requests reach the disk as the job makes them",
                            node->key_location, unused[i]);
        lp_node_remove(disk, unused[i]);
    }
    lp_seastar_drop_unknown(disk, lp_io_property_keys, warnings);
    normalize_count(disk, "read_iops");
    normalize_count(disk, "write_iops");
    return disk;
}

static int resolve(struct lp_node *document, const struct lp_node *properties,
                   struct lp_warnings *warnings, struct lp_error *err)
{
    const struct lp_node *disks = lp_node_get(properties, "disks");
    if (!disks || disks->kind != LP_NODE_LIST || disks->count == 0)
        return lp_node_invalid(disks ? disks : properties, err,
                               "io-properties are a map with the key \"disks\", a list of disks");
    const char *given = lp_node_text(document, "storage");
    const char *storage = given ? given : ".";
    const struct lp_node *disk = pick_disk(disks, storage);
    if (!disk)
        return lp_node_invalid(disks, err, "disks: no mountpoint holds the storage, %s", storage);
    lp_node_put(document, "io_properties", figures_of(disk, warnings));
    return 0;
}

int lp_io_properties_resolve(struct lp_node *document, struct lp_warnings *warnings,
                             struct lp_error *err)
{
    const struct lp_node *value = lp_node_get(document, "io_properties");
    if (lp_node_get(value, "disks"))
        return resolve(document, value, warnings, err);
    if (!value || !value->text)
        return 0;
    LP_AUTO(lp_node_freep) struct lp_node *properties = NULL;
    int rc = lp_seastar_load(value->text, &properties, err);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", value->location)
                  : resolve(document, properties, warnings, err);
}
