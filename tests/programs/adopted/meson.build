project('hello', 'c', 'cpp')
executable('hello', 'hello.cc', 'answer.c')
