// Lets one line call any intrinsic without knowing its signature.

extern unsigned char inputs[16][256], memory[], output[];

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T *> = true;

// Becomes whatever the parameter is.
template <int place> struct Any {
  template <class T> __attribute__((always_inline)) operator T() const {
    if constexpr (is_pointer<T>) {
      return (T)memory;
    } else {
      T value;
      __builtin_memcpy(&value, inputs[place], sizeof value);
      return value;
    }
  }
};

// After `CALL, Keep()` the result is in `output`. A call without one takes the built-in comma.
struct Keep {};
template <class T> __attribute__((always_inline)) inline void operator,(T result, Keep) {
  __builtin_memcpy(output, &result, sizeof result);
}

struct Case {
  const char *call;
  void (*run)();
};
