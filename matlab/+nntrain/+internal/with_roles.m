function [columns, options] = with_roles(inputs, targets, pairs)
% All the columns, and the options that tell the library their roles.
if mod(numel(pairs), 2), error('nntrain:error', 'options come in pairs of a name and a value'); end
columns = [inputs, targets];
places = numel(inputs) + find([targets.kind] ~= 2);
options = {'target', places};
if isempty(places), options{2} = 'none'; end
for i = 1:2:numel(pairs)
    name = strrep(lower(char(pairs{i})), '_', '-');
    value = pairs{i + 1};
    if any(strcmp(name, {'weight', 'group', 'sequence', 'gradients'}))
        more = nntrain.internal.columns_of(value, name, {});
        value = numel(columns) + (1:numel(more));
        columns = [columns, more]; %#ok<AGROW>
    end
    if ~isempty(value), options(end + (1:2)) = {name, value}; end
end
end
