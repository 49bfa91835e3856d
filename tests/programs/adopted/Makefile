hello: hello.o answer.o
	$(CXX) $^ -o $@
