; Two indirect branches with different labels. `%late` comes before only the second, and `%third` has a phi.
@labels = constant [3 x ptr] [ptr blockaddress(@run, %first), ptr blockaddress(@run, %second), ptr blockaddress(@run, %third)]

define i32 @run(i64 %a, i64 %b) noinline {
entry:
  %place = getelementptr ptr, ptr @labels, i64 %a
  %to = load ptr, ptr %place
  indirectbr ptr %to, [label %first, label %third]
first:
  %late = trunc i64 %b to i32
  %next_place = getelementptr ptr, ptr @labels, i64 %b
  %next = load ptr, ptr %next_place
  indirectbr ptr %next, [label %second, label %third]
second:
  %sum = add i32 %late, 10
  ret i32 %sum
third:
  %from = phi i32 [100, %entry], [%late, %first]
  ret i32 %from
}

define i32 @main() {
  %x = call i32 @run(i64 0, i64 1)
  %y = call i32 @run(i64 0, i64 2)
  %z = call i32 @run(i64 2, i64 0)
  %xy = add i32 %x, %y
  %all = add i32 %xy, %z
  ret i32 %all
}
