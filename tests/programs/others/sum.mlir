// Fills a buffer with squares, and adds them up four at a time.
func.func private @putchar(i32) -> i32

func.func @main() -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %count = arith.constant 16 : index
  %buffer = memref.alloc(%count) : memref<?xf32>
  scf.for %i = %zero to %count step %one {
    %int = arith.index_cast %i : index to i32
    %float = arith.sitofp %int : i32 to f32
    %square = arith.mulf %float, %float : f32
    memref.store %square, %buffer[%i] : memref<?xf32>
  }
  %none = arith.constant dense<0.0> : vector<4xf32>
  %sums = scf.for %i = %zero to %count step %four iter_args(%sum = %none) -> vector<4xf32> {
    %part = vector.load %buffer[%i] : memref<?xf32>, vector<4xf32>
    %next = arith.addf %sum, %part : vector<4xf32>
    scf.yield %next : vector<4xf32>
  }
  memref.dealloc %buffer : memref<?xf32>
  %total = vector.reduction <add>, %sums : vector<4xf32> into f32
  %root = math.sqrt %total : f32
  %code = arith.fptosi %root : f32 to i32
  %printed = func.call @putchar(%code) : (i32) -> i32
  %status = arith.subi %printed, %code : i32
  return %status : i32
}
