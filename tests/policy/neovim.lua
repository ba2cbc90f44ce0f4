-- Drives the language server through Neovim's own client, and prints what came back as JSON.
local results = { deprecated = {} }

vim.deprecate = function(name)
  table.insert(results.deprecated, name)
end

local function ask(method, line, character)
  local parameters = {
    textDocument = vim.lsp.util.make_text_document_params(),
    position = { line = line, character = character },
    options = { tabSize = 2, insertSpaces = true },
  }
  local _, answer = next(assert(vim.lsp.buf_request_sync(0, "textDocument/" .. method, parameters, 60000)))
  return answer.result
end

local function diagnostics(count)
  assert(vim.wait(60000, function()
    return #vim.diagnostic.get(0) == count
  end))
  return vim.tbl_map(function(found)
    return { found.code, found.lnum, found.col, found.end_col }
  end, vim.diagnostic.get(0))
end

local function hover(line, character)
  return ask("hover", line, character).contents.value
end

-- The labels that are offered after typing these lines at the end of the buffer.
local function complete(lines)
  local count = vim.api.nvim_buf_line_count(0)
  vim.api.nvim_buf_set_lines(0, count, count, true, lines)
  local labels = vim.tbl_map(function(item)
    return item.label
  end, ask("completion", count + #lines - 1, #lines[#lines]))
  vim.api.nvim_buf_set_lines(0, count, -1, true, {})
  table.sort(labels)
  return labels
end

local succeeded, failure = pcall(function()
  vim.cmd.edit(vim.env.POLICY)
  results.opened = diagnostics(1)
  vim.api.nvim_buf_set_lines(0, 1, 2, true, { 'lane   docs "../prod/docs" unprotected' })
  results.fixed = #diagnostics(0)
  results.hovers = { hover(0, 14), hover(1, 16), hover(2, 12), hover(0, 1) }
  results.settings = complete({ 'lane a "/a" {', "  " })
  results.choices = complete({ "settings { fence " })
  results.gates = complete({ "route perl via s" })
  results.paths = complete({ 'exclude "../prod/' })
  vim.lsp.util.apply_text_edits(ask("formatting", 0, 0), vim.api.nvim_get_current_buf(), "utf-16")
  results.formatted = vim.api.nvim_buf_get_lines(0, 0, -1, true)
  results.omnifunc = vim.bo.omnifunc
  vim.cmd("new other.lg")
  results.servers = #vim.lsp.get_clients()
end)
io.stdout:write(succeeded and vim.json.encode(results) or failure)
vim.cmd("qall!")
