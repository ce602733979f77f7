#include "base/secrets.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/command.hpp"
#include "base/text.hpp"

namespace culprit::test {
namespace {

std::vector<std::string> words_of_command(const std::string& line) {
  std::vector<std::string> words;
  for (const ShellWord& word : shell_words(line)) words.push_back(word.text);
  return words;
}

std::string with_secret(std::string line, std::string_view secret) {
  return line.replace(line.rfind("SECRET"), std::string_view("SECRET").size(), secret);
}

TEST(Secrets, AreMaskedAndNothingElseIs) {
  for (const char* line : {
           "app --password=SECRET -n 4",
           "app --password SECRET in.dat",
           "app -token SECRET in.dat",
           "app --api-key SECRET",
           "app --key=SECRET",
           "app --clientSecret=SECRET",
           "app --secret-key-base SECRET",
           "app '--password=SECRET' x",
           "java -Ddb.password=SECRET -jar a.jar",
           "env PGPASSWORD=SECRET psql -p 5432",
           "env AWS_SECRET_ACCESS_KEY=SECRET app",
           "env MYSQL_PWD=SECRET app",
           "docker run --env=GITHUB_TOKEN=SECRET -p 80:80 image",
           "docker login -u me -p SECRET",
           "aws configure set aws_secret_access_key SECRET",
           "timeout 5 /usr/bin/mysql -uroot -pSECRET shop",
           "sshpass -p SECRET ssh -p 22 host",
           "redis-benchmark -p 6379 -a SECRET",
           "redis-server --requirepass SECRET --port 1",
           "openssl enc -k SECRET -in a",
           "curl -u me:SECRET https://example.org",
           "curl -H 'Authorization: Bearer SECRET' https://example.org",
           "curl -H 'X-Api-Key: SECRET' https://example.org",
           "curl '--header=Cookie: SECRET' https://example.org",
           R"(curl -d '{"user": "me", "password": "SECRET", "n": 1}')",
           "curl 'https://example.org/a?page=2&access_token=SECRET&n=1'",
           "git clone https://SECRET@example.org/a.git",
           "git clone https://x-access-token:SECRET@example.org/a@b.git",
           "app --db=postgres://me:SECRET@example.org:5432/shop",
           "app redis://:SECRET@example.org",
           "app 'me:SECRET@tcp(example.org)/shop'",
           "app 'Server=a;Password=SECRET;Database=b'",
           "psql 'host=a password=SECRET dbname=b'",
           R"(psql -c "ALTER USER me PASSWORD 'SECRET'")",
           "mount -o user=me,password=SECRET,ro a b",
           R"x(python3 -c 'connect(host="a", password="SECRET")')x",
       }) {
    const std::string secret = with_secret(line, "hunter2");
    const std::string expected = with_secret(line, secret_mask);
    EXPECT_EQ(masked(words_of_command(secret)), words_of_command(expected));
    EXPECT_EQ(masked_text("cd /a && " + secret + "; echo done"), "cd /a && " + expected + "; echo done");
    EXPECT_EQ(masked_text(expected), expected);
    EXPECT_FALSE(contains(masked_text(shell_join({"ssh", "host", shell_join({"sh", "-c", secret})})), "hunter2"))
        << line;
  }
}

TEST(Secrets, AreMaskedWhole) {
  for (const char* secret : {"two words", "a;b&c", "p@ss:w", "-dash", "1234", "it's", "$ecret", "a=b"}) {
    for (const char* name : {"--password=", "DB_PASSWORD="})
      EXPECT_EQ(masked({"app", name + std::string(secret)}).back(), name + std::string(secret_mask));
    EXPECT_EQ(masked({"app", "--token", secret}).back(), secret_mask);
  }
  EXPECT_EQ(masked_text("PASSWORD='two words' app in.dat"), "PASSWORD='***' app in.dat");
  EXPECT_EQ(masked_text("app amqp://me:p@ss@example.org/a"), "app amqp://me:***@example.org/a");
  EXPECT_EQ(masked_text("app s3://me:ab/cd+e@bucket/a"), "app s3://me:***@bucket/a");
}

TEST(Secrets, AreKnownByTheirShape) {
  for (const char* prefix : {"ghp_", "glpat-", "xoxb-", "sk-", "hf_", "AKIA", "eyJ"})
    EXPECT_EQ(masked_text(std::string("app -t ") + prefix + "0123456789ABCDEF x"), "app -t *** x");
}

TEST(Secrets, OrdinaryCommandsStayReadable) {
  for (const char* line : {
           "sort --key=2,2n -k 1 --parallel 2 keys.txt",
           "ffmpeg -pass 1 -passlogfile log -i a.mp4",
           "app --max-tokens=100 --tokenizer bpe --token-file t --password-file p --keys 1000 --keyspace shop",
           "app --sort-key=name --key ./server.pem --author me --passes 3 --bypass cache --monkey=see",
           "psql --no-password shop -p 5432",
           "mysql -p shop",
           "grep password secret.txt",
           "mkdir -pv a",
           "pigz -p2 -k big.tar",
           "docker run -u 1000:1000 -p 80:80 image:1.2@sha256:0123",
           "git clone ssh://git@example.org/a.git git@example.org:a/b.git",
           "curl http://example.org:8080/@scope/a?page=2",
           "scp me@example.org:/a/b@c .",
           "env PWD=/home/me app --token=$TOKEN --password={P}",
           "python3 hf_trainer_with_a_long_name.py sk-learn-benchmark-2024 ASIA_PACIFIC_2024.csv",
           "git checkout 0123456789abcdef0123456789abcdef01234567",
       }) {
    EXPECT_EQ(masked(words_of_command(line)), words_of_command(line));
    EXPECT_EQ(masked_text(line), line);
  }
}

TEST(Secrets, LeaveAMessageThatQuotesThem) {
  EXPECT_EQ(without_secrets_of({"--token", "a", "--password=b"}, "not expected: --password=b a --token, as said"),
            "not expected: --password=*** *** --token, as said");
}

TEST(Secrets, AnyTextCanBeSearched) {
  const std::array shares{"password", "--token", "=", ":", " ", "'", "\"", "\\", "@", "://", "sk-", "curl", "-u", "a"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (auto count = random() % 12; count > 0; --count) text += shares[random() % shares.size()];
    const std::string safe = masked_text(text);
    EXPECT_TRUE(safe == text || is_masked({safe})) << text;
  }
}

}  // namespace
}  // namespace culprit::test
