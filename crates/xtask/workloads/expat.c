/* Parses a generated document, with and without namespaces, in large and small pieces. */
#include "expat.h"
#include "samples.h"

enum { SIZE = 4000000 };
static char document[SIZE + 4096];
static uint32_t total;

static size_t write_element(size_t at, int depth) {
  char name[16] = "n:";
  name[2 + write_word(name + 2)] = 0;
  const char *tag = below(3) ? name + 2 : name;
  at += (size_t)sprintf(document + at, "<%s", tag);
  for (uint32_t i = below(4); i > 0; i--) at += (size_t)sprintf(document + at, " a%u='%u &amp; \xc3\xa9'", i, below(9999));
  document[at++] = '>';
  for (uint32_t i = below(8); i > 0 && at < SIZE; i--) {
    if (depth < 6 && below(2)) at = write_element(at, depth + 1);
    else if (!below(20)) at += (size_t)sprintf(document + at, "<!-- note --><![CDATA[<raw>]]>&own;&#x20ac;");
    else for (uint32_t words = below(20); words > 0; words--) at += (size_t)write_piece(PROSE, at, document + at);
  }
  return at + (size_t)sprintf(document + at, "</%s>", tag);
}

static void on_start(void *unused, const char *name, const char **attributes) {
  for (total = total * 31 + (unsigned char)name[0]; *attributes; attributes++) total += (unsigned char)**attributes;
}

static void on_text(void *unused, const char *text, int length) { total += (uint32_t)length; }

int main(void) {
  size_t size = (size_t)sprintf(document, "<!DOCTYPE all [<!ENTITY own 'an entity'>]><all xmlns:n='urn:n'>");
  while (size < SIZE) size = write_element(size, 0);
  size += (size_t)sprintf(document + size, "</all>");
  for (int round = 0; round < 32; round++) {
    XML_Parser parser = round % 2 ? XML_ParserCreateNS(NULL, '|') : XML_ParserCreate(NULL);
    XML_SetHashSalt(parser, 12345);
    XML_SetStartElementHandler(parser, on_start);
    XML_SetCharacterDataHandler(parser, on_text);
    size_t piece = round % 4 < 2 ? 65536 : 1000;
    for (size_t at = 0; at < size; at += piece)
      CHECK(XML_Parse(parser, document + at, (int)(size - at < piece ? size - at : piece), size - at <= piece));
    printf("%08x %lu\n", total, XML_GetCurrentLineNumber(parser));
    XML_ParserFree(parser);
  }
}
