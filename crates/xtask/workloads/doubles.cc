// Prints doubles in three ways, and reads them back.
#include "documents.h"
#include "double-conversion/double-conversion.h"
using namespace double_conversion;

int main() {
  const DoubleToStringConverter &printer = DoubleToStringConverter::EcmaScriptConverter();
  StringToDoubleConverter reader(0, 0, 0, "Infinity", "NaN");
  uint32_t hash = 0;
  for (int round = 0; round < 300000 / WORK_DIVISOR; round++) {
    double number = below(1 << 30), scale = below(1 << 20) + 1;
    number = round % 3 ? number / scale : number * scale * scale * scale;
    char text[256];
    StringBuilder out(text, sizeof text);
    int length;
    CHECK(printer.ToShortest(number, &out) && reader.StringToDouble(text, out.position(), &length) == number);
    CHECK(printer.ToPrecision(number, 1 + round % 20, &out) && printer.ToFixed(number, round % 8, &out));
    hash = hash * 31 + digest(out.Finalize());
  }
  printf("%08x\n", hash);
}
