// Crypto++'s own test program, which uses all of the library, prints its version.
#undef main

int cryptest(int count, char **words);

int main(int count, char **words) {
    char version[] = "V";
    char *usual[] = {words[0], version, nullptr};
    return count > 1 ? cryptest(count, words) : cryptest(2, usual);
}
