-- Starts lane-guard's language server for .lg files. Copy this into init.lua, or to plugin/lane-guard.lua.
vim.api.nvim_create_autocmd({ "BufRead", "BufNewFile" }, {
  pattern = "*.lg",
  callback = function(event)
    vim.bo[event.buf].filetype = "lane-guard"
    vim.bo[event.buf].commentstring = "# %s"
    vim.bo[event.buf].omnifunc = "v:lua.vim.lsp.omnifunc"
    vim.g.lane_guard_client = vim.g.lane_guard_client
      or vim.lsp.start_client({ name = "lane-guard", cmd = { "lane-guard", "lsp" } })
    vim.lsp.buf_attach_client(event.buf, vim.g.lane_guard_client)
  end,
})
