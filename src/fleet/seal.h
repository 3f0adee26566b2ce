/* Keeps a run's plan unreadable to Redis, and to whoever reads Redis or its files. The coordinator
 * makes a random key for the run and encrypts under it, once, with AES-256-GCM. Each agent gets
 * that key encrypted under one that it agrees with the coordinator by X25519. All are new for each
 * run, and stay in memory. Every text here is base64, and one that is given back is new. */
#pragma once

#include "text/json/json.h"

#define LP_SEAL_KEY_BYTES 32

struct lp_seal_key {
    uint8_t bytes[LP_SEAL_KEY_BYTES];
};

/* One side of the agreement. */
struct lp_key_pair {
    struct evp_pkey_st *key;
    char *public_text;
};

struct lp_seal_key lp_seal_key_new(void);
struct lp_key_pair lp_key_pair_new(void);
void lp_key_pair_done(struct lp_key_pair *pair);

/* The run's key for the owner of a public key; NULL if that is not one. */
char *lp_seal_wrap_key(const struct lp_key_pair *ours, const char *theirs,
                       const struct lp_seal_key *key);
/* The reverse, on the other side. False if anything was altered. */
bool lp_seal_unwrap_key(const struct lp_key_pair *ours, const char *theirs, const char *wrapped,
                        struct lp_seal_key *out);

/* An object, encrypted. */
char *lp_seal(const struct lp_seal_key *key, const json_t *object);
/* A new object; NULL if the text was altered, or is under another key. */
json_t *lp_unseal(const struct lp_seal_key *key, const char *text);
