/* What the kernel says of the device and the file system under an open file. */
#pragma once

#include "load/load.h"

/* The caller frees it with lp_device_identity_done(). */
struct lp_row_storage lp_device_identify(int fd);
void lp_device_identity_done(struct lp_row_storage *identity);
/* Copies it to the row, unless that has one. */
void lp_device_note(struct lp_row *row, const struct lp_row_storage *identity);

/* The bytes that the device has read and written, for anyone. False if it keeps no count. */
bool lp_device_bytes_moved(int fd, uint64_t *out);
