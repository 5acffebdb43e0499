function matrices = transposed(matrices)
matrices = cellfun(@transpose, matrices, 'UniformOutput', false);
end
