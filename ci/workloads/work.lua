-- Calls, tables, strings, metamethods, the compiler and coroutines, N times over.
math.randomseed(42)

local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end

local function tree(depth)
  if depth == 0 then return {} end
  return {tree(depth - 1), tree(depth - 1)}
end

local function nodes(t)
  if t[1] then return 1 + nodes(t[1]) + nodes(t[2]) end
  return 1
end

local Vector = {}
Vector.__index = Vector
function Vector.new(x, y) return setmetatable({x = x, y = y}, Vector) end
Vector.__add = function(a, b) return Vector.new(a.x + b.x, a.y + b.y) end
function Vector:len() return math.sqrt(self.x * self.x + self.y * self.y) end

local function encode(value)
  local kind = type(value)
  if kind == "table" then
    local fields = {}
    for k, x in pairs(value) do fields[#fields + 1] = string.format("[%q]=%s", k, encode(x)) end
    return "{" .. table.concat(fields, ",") .. "}"
  elseif kind == "string" then
    return string.format("%q", value)
  else
    return tostring(value)
  end
end

local sum = 0
for _ = 1, N do
  sum = sum + fib(23) + nodes(tree(12))

  local numbers = {}
  for i = 1, 6000 do numbers[i] = math.random(1e6) end
  table.sort(numbers, function(x, y) return x < y end)
  sum = sum + numbers[1]

  local words = {}
  for i = 1, 5000 do words[i] = "w" .. (i * 7 % 613) end
  local text = table.concat(words, " ")
  local seen = {}
  for word in text:gmatch("%w+") do seen[word] = (seen[word] or 0) + 1 end
  sum = sum + #text:gsub("%d+", function(digits) return digits:reverse() end)

  local point = Vector.new(0, 0)
  for i = 1, 10000 do
    point = point + Vector.new(i, 1.5)
    sum = sum + point:len() // 1e6
  end

  local records = {}
  for i = 1, 500 do records[i] = {id = i, name = "n" .. i, tags = {i, i * 2, "x"}} end
  sum = sum + #load("return " .. encode(records))()

  local counter = coroutine.wrap(function() for i = 1, 5000 do coroutine.yield(i) end end)
  for _ = 1, 5000 do sum = sum + counter() end

  local sieve = {}
  for i = 2, 50000 do sieve[i] = true end
  for i = 2, 223 do
    if sieve[i] then
      for j = i * i, 50000, i do sieve[j] = false end
    end
  end
end
print(sum)
