#include "fleet/seal.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"

/* An encrypted text is the nonce, the ciphertext and the tag. */
enum {
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
};

/* With sound arguments, these calls fail only for lack of memory or of entropy. */
static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

struct lp_seal_key lp_seal_key_new(void)
{
    struct lp_seal_key key;
    require(RAND_bytes(key.bytes, sizeof key.bytes) == 1);
    return key;
}

struct lp_key_pair lp_key_pair_new(void)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");
    uint8_t public[LP_SEAL_KEY_BYTES];
    size_t size = sizeof public;
    require(key && EVP_PKEY_get_raw_public_key(key, public, &size) == 1);
    return (struct lp_key_pair){key, lp_base64_encode(public, size)};
}

void lp_key_pair_done(struct lp_key_pair *pair)
{
    EVP_PKEY_free(LP_TAKE(pair->key));
    free(LP_TAKE(pair->public_text));
}

/* The SHA-256 of the shared secret. */
static bool agree(const struct lp_key_pair *ours, const char *theirs, struct lp_seal_key *out)
{
    LP_AUTO(lp_freep) uint8_t *public = NULL;
    size_t size = 0;
    if (lp_base64_decode(theirs, &public, &size, &(struct lp_error){0}) < 0)
        return false;
    EVP_PKEY *peer = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, public, size);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(ours->key, NULL);
    uint8_t shared[LP_SEAL_KEY_BYTES];
    size = sizeof shared;
    bool agreed = peer && context && EVP_PKEY_derive_init(context) == 1 &&
                  EVP_PKEY_derive_set_peer(context, peer) == 1 &&
                  EVP_PKEY_derive(context, shared, &size) == 1 &&
                  EVP_Digest(shared, size, out->bytes, NULL, EVP_sha256(), NULL) == 1;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(peer);
    return agreed;
}

static char *encrypt_bytes(const struct lp_seal_key *key, const uint8_t *plain, size_t size)
{
    LP_AUTO(lp_freep) uint8_t *nonce = lp_alloc(NONCE_BYTES + size + TAG_BYTES);
    uint8_t *tag = nonce + NONCE_BYTES + size;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written = 0;
    require(context && size <= INT32_MAX && RAND_bytes(nonce, NONCE_BYTES) == 1 &&
            EVP_EncryptInit_ex(context, EVP_aes_256_gcm(), NULL, key->bytes, nonce) == 1 &&
            EVP_EncryptUpdate(context, nonce + NONCE_BYTES, &written, plain, (int)size) == 1 &&
            EVP_EncryptFinal_ex(context, tag, &written) == 1 &&
            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag) == 1);
    EVP_CIPHER_CTX_free(context);
    return lp_base64_encode(nonce, NONCE_BYTES + size + TAG_BYTES);
}

/* New bytes, or NULL. */
static uint8_t *decrypt_bytes(const struct lp_seal_key *key, const char *text, size_t *out_size)
{
    LP_AUTO(lp_freep) uint8_t *nonce = NULL;
    size_t size = 0;
    if (lp_base64_decode(text, &nonce, &size, &(struct lp_error){0}) < 0 ||
        size < NONCE_BYTES + TAG_BYTES || size > INT32_MAX)
        return NULL;
    *out_size = size -= NONCE_BYTES + TAG_BYTES;
    uint8_t *tag = nonce + NONCE_BYTES + size;
    LP_AUTO(lp_freep) uint8_t *plain = lp_alloc(size);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written = 0;
    bool is_whole =
        context && EVP_DecryptInit_ex(context, EVP_aes_256_gcm(), NULL, key->bytes, nonce) == 1 &&
        EVP_DecryptUpdate(context, plain, &written, nonce + NONCE_BYTES, (int)size) == 1 &&
        EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag) == 1 &&
        EVP_DecryptFinal_ex(context, plain + size, &written) == 1;
    EVP_CIPHER_CTX_free(context);
    return is_whole ? LP_TAKE(plain) : NULL;
}

char *lp_seal_wrap_key(const struct lp_key_pair *ours, const char *theirs,
                       const struct lp_seal_key *key)
{
    struct lp_seal_key agreed;
    return agree(ours, theirs, &agreed) ? encrypt_bytes(&agreed, key->bytes, sizeof key->bytes)
                                        : NULL;
}

bool lp_seal_unwrap_key(const struct lp_key_pair *ours, const char *theirs, const char *wrapped,
                        struct lp_seal_key *out)
{
    struct lp_seal_key agreed;
    size_t size = 0;
    LP_AUTO(lp_freep)
    uint8_t *bytes = agree(ours, theirs, &agreed) ? decrypt_bytes(&agreed, wrapped, &size) : NULL;
    if (!bytes || size != sizeof out->bytes)
        return false;
    memcpy(out->bytes, bytes, size);
    return true;
}

char *lp_seal(const struct lp_seal_key *key, const json_t *object)
{
    LP_AUTO(lp_freep) char *text = json_dumps(object, JSON_COMPACT);
    require(text != NULL);
    return encrypt_bytes(key, (const uint8_t *)text, strlen(text));
}

json_t *lp_unseal(const struct lp_seal_key *key, const char *text)
{
    size_t size = 0;
    LP_AUTO(lp_freep) uint8_t *plain = decrypt_bytes(key, text, &size);
    json_auto_t *object = plain ? json_loadb((const char *)plain, size, 0, NULL) : NULL;
    return json_is_object(object) ? json_incref(object) : NULL;
}
