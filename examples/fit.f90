! Trains and predicts from Fortran 2008, through bind(C). Options go as text, so only the error's struct is mirrored.
!
! Build: cc -O2 -DNNTRAIN_IMPLEMENTATION -x c -c nntrain.h && gfortran examples/fit.f90 nntrain.o -o fit
module nntrain
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int), parameter :: nnt_task_regress = 1

    type, bind(C) :: nnt_error
        integer(c_int) :: status = 0
        character(kind=c_char) :: message(508) = c_null_char
    end type

    interface
        type(c_ptr) function nnt_data_create(rows, inputs, input_width, targets, target_width, weights, task, err) bind(C)
            import
            integer(c_size_t), value :: rows, input_width, target_width
            real(c_double), intent(in) :: inputs(*), targets(*)
            type(c_ptr), value :: weights
            integer(c_int), value :: task
            type(nnt_error), intent(inout) :: err
        end function

        type(c_ptr) function nnt_options_create(text, err) bind(C)
            import
            character(kind=c_char), intent(in) :: text(*)
            type(nnt_error), intent(inout) :: err
        end function

        type(c_ptr) function nnt_options_for_net(options) bind(C)
            import
            type(c_ptr), value :: options
        end function

        type(c_ptr) function nnt_options_for_train(options) bind(C)
            import
            type(c_ptr), value :: options
        end function

        type(c_ptr) function nnt_fit(data, net, train, err) bind(C)
            import
            type(c_ptr), value :: data, net, train
            type(nnt_error), intent(inout) :: err
        end function

        integer(c_int) function nnt_predict(model, rows, inputs, input_width, outputs, output_width, err) bind(C)
            import
            type(c_ptr), value :: model
            integer(c_size_t), value :: rows, input_width, output_width
            real(c_double), intent(in) :: inputs(*)
            real(c_double), intent(out) :: outputs(*)
            type(nnt_error), intent(inout) :: err
        end function

        subroutine nnt_data_free(data) bind(C)
            import
            type(c_ptr), value :: data
        end subroutine

        subroutine nnt_options_free(options) bind(C)
            import
            type(c_ptr), value :: options
        end subroutine

        subroutine nnt_model_free(model) bind(C)
            import
            type(c_ptr), value :: model
        end subroutine
    end interface
end module

program fit
    use nntrain
    implicit none

    ! A sample is a column here, which is a row in C.
    integer(c_size_t), parameter :: samples = 200, inputs = 2, one = 1
    real(c_double) :: x(inputs, samples), y(samples), pressure(1)
    type(nnt_error) :: err
    type(c_ptr) :: data, options, model
    integer :: i

    ! The pressure of a mole of gas in kPa, from its temperature in K and its volume in litres.
    do i = 1, int(samples)
        x(:, i) = [250 + 15d0 * mod(i, 11), 10 + 1d0 * mod(i, 19)]
        y(i) = 8.314d0 * x(1, i) / x(2, i)
    end do

    data = nnt_data_create(samples, x, inputs, y, one, c_null_ptr, nnt_task_regress, err)
    options = nnt_options_create("algorithm=lm hidden=6 epochs=100"//c_null_char, err)
    model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err)
    if (nnt_predict(model, one, [300d0, 22.5d0], inputs, pressure, one, err) == 0) then
        print '(a, f0.2, a)', "At 300 K and 22.5 l the pressure is ", pressure(1), " kPa"
    else
        print '(*(a))', pack(err%message, err%message /= c_null_char)
    end if
    call nnt_model_free(model)
    call nnt_options_free(options)
    call nnt_data_free(data)
    if (err%status /= 0) stop 1
end program
