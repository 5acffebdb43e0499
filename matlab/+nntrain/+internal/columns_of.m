function columns = columns_of(data, stem, names)
% A matrix, a table or a struct as the gateway's columns. Those of a matrix take the given names, or else the stem.
columns = struct('name', {}, 'kind', {}, 'values', {}, 'categories', {});
if isa(data, 'timetable'), data = timetable2table(data); end
if isa(data, 'table'), data = table2struct(data, 'ToScalar', true); end
if isstruct(data)
    fields = fieldnames(data)';
    if all(ismember(names, fields)), fields = [names, fields(~ismember(fields, names))]; end
    for field = fields
        values = vertcat(data.(field{1}));
        if isrow(values) && ismember([field{1}, '2'], names) && ~ismember(field{1}, names)
            more = nntrain.internal.columns_of(values, field{1}, numbered(field{1}, numel(values)));
        else
            more = nntrain.internal.columns_of(reshape_vector(values), field{1}, {});
        end
        columns = [columns, more]; %#ok<AGROW>
    end
    return;
end
if isempty(data), return; end
if ischar(data), data = cellstr(data); end
all_names = numbered(stem, size(data, 2));
if numel(names) < numel(all_names) && all(ismember(names, all_names)) && ~isequal(names(:), all_names(1:numel(names))') ...
        && ~isempty(names)
    names = all_names; % the model left some out
end
if numel(names) == 1 || (isempty(names) && ~strcmp(stem, 'x')), data = reshape_vector(data); end
if ~ismatrix(data) || (~isempty(names) && size(data, 2) ~= numel(names))
    error('nntrain:error', '%s is %s, but the model takes a row for each sample, with %d columns', ...
          stem, mat2str(size(data)), numel(names));
end
for c = 1:size(data, 2)
    name = stem;
    if size(data, 2) > 1, name = sprintf('%s%d', stem, c); end
    if ~isempty(names), name = names{c}; end
    columns(c) = column_of(data(:, c), name);
end
end

function names = numbered(stem, count)
names = arrayfun(@(c) sprintf('%s%d', stem, c), 1:count, 'UniformOutput', false);
end

function data = reshape_vector(data)
if isvector(data) && ~ischar(data), data = data(:); end
end

function column = column_of(cells, name)
column = struct('name', nntrain.internal.bytes_of(name), 'kind', 0, 'values', [], 'categories', {{}});
if (isnumeric(cells) && isreal(cells)) || islogical(cells)
    column.values = full(double(cells));
elseif isa(cells, 'datetime')
    cells.TimeZone = '';
    column.kind = 2;
    column.values = posixtime(cells);
elseif isa(cells, 'duration')
    column.values = seconds(cells);
elseif iscellstr(cells) || isa(cells, 'string') || isa(cells, 'categorical')
    words = cellstr(cells);
    if ~iscell(cells), words(ismissing(cells)) = {''}; end
    [words, ~, indices] = unique(words);
    column.kind = 1;
    column.values = indices(:) - 1;
    column.categories = cellfun(@nntrain.internal.bytes_of, words, 'UniformOutput', false);
else
    error('nntrain:error', '''%s'' must hold real numbers, text or dates', name);
end
end
