#include "providers/redis_setup.h"

#include <openssl/pem.h>
#include <openssl/sha.h>

#include "unit.h"

#define SETUP(name, tls)                                                                           \
    LP_AUTO(lp_redis_setup_done) struct lp_redis_setup name = {0};                                 \
    assert_int_equal(lp_redis_setup_init(&(name), (tls), &(struct lp_error){0}), 0)

static BIO *reading(const char *text)
{
    return BIO_new_mem_buf(text, -1);
}

TEST(the_pin_is_the_hash_of_the_certificate_whose_key_comes_with_it)
{
    SETUP(setup, true);
    BIO *certificate_text = reading(setup.certificate_pem);
    BIO *key_text = reading(setup.key_pem);
    X509 *certificate = PEM_read_bio_X509(certificate_text, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, NULL);
    assert_int_equal(X509_check_private_key(certificate, key), 1);

    uint8_t *der = NULL;
    int size = i2d_X509(certificate, &der);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(der, (size_t)size, digest);
    char pin[2 * SHA256_DIGEST_LENGTH + 1];
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(pin + 2 * i, 3, "%02x", digest[i]);
    LP_AUTO(lp_freep) char *url = lp_redis_setup_url(&setup, "::1", 6380);
    LP_AUTO(lp_freep)
    char *want =
        lp_format("rediss://coordinator:%s@[::1]:6380?pin=%s", setup.coordinator_password, pin);
    assert_string_equal(url, want);
    OPENSSL_free(der);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(certificate_text);
    BIO_free(key_text);
}

TEST(secrets_are_fresh_and_in_neither_the_config_nor_the_agents_url)
{
    SETUP(setup, true);
    SETUP(other, true);
    assert_string_not_equal(setup.pin, other.pin);
    assert_string_not_equal(setup.agent_password, other.agent_password);
    assert_string_not_equal(setup.agent_password, setup.coordinator_password);

    const struct lp_redis_listening listening = {"10.0.0.5", .tls_port = 6380, .agents = 1000};
    LP_AUTO(lp_freep) char *config = lp_redis_setup_config(&setup, &listening);
    assert_contains(config, "bind 10.0.0.5\nport 0\ntls-port 6380\n");
    assert_contains(config, "user default off");
    assert_null(strstr(config, setup.agent_password));
    assert_null(strstr(config, setup.coordinator_password));
    LP_AUTO(lp_freep) char *url = lp_redis_setup_agent_url(&setup, "10.0.0.5", 6379, false);
    assert_string_equal(url, "redis://agent@10.0.0.5:6379");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pin_is_the_hash_of_the_certificate_whose_key_comes_with_it),
        cmocka_unit_test(secrets_are_fresh_and_in_neither_the_config_nor_the_agents_url),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
