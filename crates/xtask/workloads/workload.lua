-- Exercises the interpreter, collector, compiler and libraries. Each phase prints what it computed.
local state, divisor = WORK_SEED or 1, WORK_DIVISOR or 1

---@param limit integer
---@return integer
local function below(limit)
  state = state * 6364136223846793005 + 1442695040888963407
  return (state >> 33) % limit
end

---@param name string
---@param work fun(): ...
local function phase(name, work) print(name, work()) end

phase("calls", function()
  ---@type fun(n: integer, k: integer): integer
  local function choose(n, k)
    if k == 0 or k == n then return 1 end
    return choose(n - 1, k - 1) + choose(n - 1, k)
  end
  local total = 0
  for i = 1, 300000 // divisor do
    local scaled = function(...) return select("#", ...) * i + select(2, ...) end
    total = total + scaled(i, i % 7, nil)
  end
  return choose(23 - divisor // 3, 10), total
end)

phase("floats", function()
  local size, a, b, trace = math.floor(140 / divisor ^ (1 / 3)), {}, {}, 0.0
  for i = 1, size do
    a[i], b[i] = {}, {}
    for j = 1, size do a[i][j], b[i][j] = math.sin(i * j), math.sqrt(i + j) / j end
  end
  for i = 1, size do
    for j = 1, size do
      local sum, row = 0.0, a[i]
      for k = 1, size do sum = sum + row[k] * b[k][j] end
      trace = trace + sum % 3.5 + sum // 2 + math.abs(sum) ^ 0.25
    end
  end
  local inside = 0
  for y = -1, 1, 1 / 100 do
    for x = -2, 0.5, divisor / 100 do
      local re, im, n = 0.0, 0.0, 0
      while n < 80 and re * re + im * im < 4 do re, im, n = re * re - im * im + x, 2 * re * im + y, n + 1 end
      inside = inside + n // 80
    end
  end
  return ("%.10g %a"):format(trace, trace), inside
end)

phase("integers", function()
  local composite, primes, mixed = {}, 0, 0
  for n = 2, 900000 // divisor do composite[n] = false end
  for n = 2, 900000 // divisor do
    if not composite[n] then
      primes = primes + 1
      for multiple = n * n, 900000 // divisor, n do composite[multiple] = true end
    end
    mixed = (mixed << 5 | mixed >> 59) ~ (n * n // 3 & ~n)
  end
  return primes, mixed
end)

phase("collector", function()
  ---@type fun(depth: integer): table
  local function grow(depth) return depth == 0 and {} or { left = grow(depth - 1), right = grow(depth - 1) } end
  ---@type fun(tree: table): integer
  local function count(tree) return tree.left and 1 + count(tree.left) + count(tree.right) or 1 end
  local nodes, finalized, weak = 0, 0, setmetatable({}, { __mode = "k" })
  local finalizer = { __gc = function() finalized = finalized + 1 end }
  for _, mode in ipairs { "generational", "incremental" } do
    collectgarbage(mode)
    for _ = 1, 150 // divisor do
      local tree = setmetatable(grow(10), finalizer)
      weak[tree] = true
      nodes = nodes + count(tree)
    end
  end
  collectgarbage()
  collectgarbage()
  return nodes, finalized, next(weak)
end)

phase("strings", function()
  local words, seen, distinct = {}, {}, 0
  for i = 1, 120000 // divisor do
    words[i] = string.char(97 + below(26), 97 + below(9)):rep(1 + below(3)) .. below(50) .. utf8.char(0xe0 + below(20))
  end
  local text = table.concat(words, " ")
  for word in text:gmatch("%l+%d+") do seen[word] = (seen[word] or 0) + 1 end
  for _ in pairs(seen) do distinct = distinct + 1 end
  local swapped, swaps = text:gsub("(%a+)(%d+)", function(letters, digits) return digits .. letters:upper() end)
  local total = 0
  for i = 1, 60000 // divisor do
    total = total + tonumber(("%d.%03d"):format(i, i % 1000)) + ("<i3d"):unpack(("<i3d"):pack(-i, i / 3))
  end
  return distinct, swaps, utf8.len(swapped), swapped:reverse():find("94AZ", 1, true), total
end)

phase("sorting", function()
  local numbers, records, queue = {}, {}, {}
  for i = 1, 120000 // divisor do numbers[i] = below(1 << 30) end
  for i = 1, 25000 // divisor do records[i] = { id = i, key = "k" .. below(5000) } end
  table.sort(numbers)
  table.sort(records, function(a, b) return a.key < b.key or a.key == b.key and a.id < b.id end)
  for i = 1, 20000 // divisor do
    table.insert(queue, 1 + below(#queue + 1), i)
    if #queue > 150 then table.remove(queue, 1) end
  end
  return numbers[60000 // divisor], records[12345 // divisor].id, table.unpack(queue, 1, 3)
end)

phase("objects", function()
  local Vector = {}
  Vector.__index = Vector
  Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector) end
  Vector.__lt = function(a, b) return a:norm() < b:norm() end
  ---@return integer
  function Vector:norm() return self.x * self.x + self.y * self.y end
  local at = setmetatable({ x = 0, y = 0 }, Vector)
  local farthest = at
  for _ = 1, 250000 // divisor do
    at = at + { x = below(3) - 1, y = below(3) - 1 }
    if farthest < at then farthest = at end
  end
  return farthest.x, farthest.y
end)

phase("control", function()
  local total, closed = 0, 0
  local guard = setmetatable({}, { __close = function() closed = closed + 1 end })
  for value in coroutine.wrap(function() for i = 1, 400000 // divisor do coroutine.yield(i) end end) do total = total + value end
  for i = 1, 100000 // divisor do
    local ok, problem = pcall(function()
      local _ <close> = guard
      if i % 3 == 0 then error({ code = i }) end
    end)
    if not ok then total = total + problem.code end
  end
  return total, closed
end)

phase("compiler", function()
  local total = 0
  for _ = 1, 1200 // divisor do
    local lines = { "local a, t = ..., {}" }
    for i = 1, 25 do
      lines[#lines + 1] = ("if a %% %d == 0 and not t.f%d then t.f%d = 'x' else a = (a * %d + 0x%x) %% 1000003 end"):format(
        2 + below(5), i, i + 1, below(99), below(9999))
    end
    local chunk = assert(load(table.concat(lines, "\n") .. " return a"))
    total = total + load(string.dump(chunk), "dumped", "b")(total)
  end
  return total
end)
